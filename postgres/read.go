package postgres

import (
	"context"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A sender runs statements in order.
type sender func(context.Context, ...*statement) error

// A reader answers queries, on the pool or within a transaction.
type reader struct {
	run  sender
	inTx bool
}

// Keys returns the keys that q selects, expired or not.
func (r *reader) Keys(ctx context.Context, q store.KeyQuery) ([]store.Key, error) {
	const keys = `select name, seq, nonce, holder, digest, expires from weir.key where `
	st := new(statement)
	if q.Names != nil {
		st.add(keys+`name = any ($1)`, bytesOf(q.Names))
	} else {
		st.add(`select k.* from (`).
			unnest("low, high", rowsOf(q.AllRanges(), func(r *rowSet, from store.KeyRange) {
				low, high := boundsOf(from.Prefix, from.After)
				r.bytes(low).bytes(high)
			})).
			add(`) as r, lateral (`+keys+`name >= r.low and name < r.high order by name limit $1) as k`, int64(q.Limit))
	}
	return selectAll(ctx, r, st, func(from row, k *store.Key) error {
		var name []byte
		var expires int64
		err := from.Scan(&name, &k.Seq, &k.Nonce, &k.Holder, &k.Digest, &expires)
		k.Name, k.Expires = string(name), fromMicros(expires)
		return err
	})
}

func bytesOf(names []string) [][]byte {
	return lists.Map(names, func(name string) []byte { return []byte(name) })
}

// boundsOf returns the first name of a range, and one past its end. Neither NUL nor 0xFF occurs in a name.
func boundsOf(prefix, after string) (low, high []byte) {
	return []byte(max(prefix, after+"\x00")), []byte(prefix + "\xff")
}

// addRange adds a condition on name.
func addRange(st *statement, prefix, after string) {
	low, high := boundsOf(prefix, after)
	st.add(`name >= $1 and name < $2`, low, high)
}

// History returns each task's stored entries, oldest first.
func (r *reader) History(ctx context.Context, seqs []int64) (map[int64][]task.Entry, error) {
	history := map[int64][]task.Entry{}
	err := r.run(ctx, query(`select seq, entry from weir.history where seq = any ($1) order by seq, number`, seqs).
		each(func(from row) error {
			var seq int64
			var data []byte
			if err := from.Scan(&seq, &data); err != nil {
				return err
			}
			entry, err := store.UnpackEntry(data)
			history[seq] = append(history[seq], entry)
			return err
		}))
	return history, err
}

// Causes groups the dead letters by cause and returns the limit largest groups.
func (r *reader) Causes(ctx context.Context, limit int) ([]store.CauseCount, error) {
	st := query(`select cause, count(*), max(seq) from weir.finished where cause is not null group by cause order by 2 desc, 1 limit $1`, int64(limit))
	return selectAll(ctx, r, st, func(from row, c *store.CauseCount) error { return from.Scan(&c.Cause, &c.Count, &c.Newest) })
}
