package postgres

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

// A reader answers queries, on the pool or within a transaction.
type reader struct {
	run   func(context.Context, ...*statement) error
	heads *heads
	inTx  bool
}

// Keys returns the keys that q selects, expired or not.
func (r *reader) Keys(ctx context.Context, q store.KeyQuery) ([]store.Key, error) {
	st := query(`select name, seq, nonce, holder, digest, expires from weir.key where `)
	if q.Names != nil {
		st.add(`name = any ($1)`, bytesOf(q.Names))
	} else {
		addRange(st, q.Prefix, q.After).add(` order by name limit $1`, int64(q.Limit))
	}
	var keys []store.Key
	err := r.run(ctx, st.each(func(from row) error {
		var k store.Key
		var name []byte
		var expires int64
		err := from.Scan(&name, &k.Seq, &k.Nonce, &k.Holder, &k.Digest, &expires)
		k.Name, k.Expires = string(name), fromMicros(expires)
		keys = append(keys, k)
		return err
	}))
	return keys, err
}

func bytesOf(names []string) [][]byte {
	return column(names, func(name string) []byte { return []byte(name) })
}

// addRange adds a condition on name, in which neither NUL nor 0xFF occurs.
func addRange(st *statement, prefix, after string) *statement {
	return st.add(`name >= $1 and name < $2`, []byte(max(prefix, after+"\x00")), []byte(prefix+"\xff"))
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

// Edges returns the edges that q selects.
func (r *reader) Edges(ctx context.Context, q store.EdgeQuery) ([]store.Edge, error) {
	near, far := "child", "parent"
	if q.Children {
		near, far = far, near
	}
	// Only the right one of the two indexes has this order.
	order := near + ", " + far
	var edges []store.Edge
	err := r.run(ctx, query(`
		select e.* from unnest($1, $2) as c (seq, after), lateral (
			select child, parent from weir.edge where (`+order+`) > (c.seq, c.after) and `+near+` <= c.seq
			order by `+order+` limit $3) as e`,
		column(q.From, func(c store.EdgeCursor) int64 { return c.Seq }),
		column(q.From, func(c store.EdgeCursor) int64 { return c.After }), int64(q.Limit)).
		each(func(from row) error {
			var e store.Edge
			err := from.Scan(&e.Child, &e.Parent)
			edges = append(edges, e)
			return err
		}))
	return edges, err
}

// Alarms returns up to limit alarms set for by or earlier, in order of time, then seq.
func (r *reader) Alarms(ctx context.Context, by time.Time, limit int) ([]store.Alarm, error) {
	var alarms []store.Alarm
	err := r.run(ctx, query(`select at, seq from weir.alarm where at <= $1 order by at, seq limit $2`, micros(by), int64(limit)).
		each(func(from row) error {
			var at, seq int64
			err := from.Scan(&at, &seq)
			alarms = append(alarms, store.Alarm{At: fromMicros(at), Seq: seq})
			return err
		}))
	return alarms, err
}

// Causes groups the dead letters by cause and returns the limit largest groups.
func (r *reader) Causes(ctx context.Context, limit int) ([]store.CauseCount, error) {
	var causes []store.CauseCount
	err := r.run(ctx, query(`
		select cause, count(*), max(seq) from weir.done where cause is not null
		group by cause order by 2 desc, 1 limit $1`, int64(limit)).
		each(func(from row) error {
			var c store.CauseCount
			err := from.Scan(&c.Cause, &c.Count, &c.Newest)
			causes = append(causes, c)
			return err
		}))
	return causes, err
}

// Docs returns the documents that q selects, in order of name.
func (r *reader) Docs(ctx context.Context, q store.DocQuery) ([]store.Doc, error) {
	// The inner query has one condition, and so one index to choose.
	st := query(`select name, value, version from (select * from weir.doc where `)
	switch {
	case q.Names != nil:
		st.add(`name = any ($1)`, bytesOf(q.Names))
	case q.Since != 0:
		st.add(`version > $1`, q.Since)
	default:
		addRange(st, q.Prefix, q.After)
	}
	addRange(st.add(` offset 0) as d where version > $1 and `, q.Since), q.Prefix, q.After)
	var docs []store.Doc
	err := r.run(ctx, st.each(func(from row) error {
		var d store.Doc
		var name []byte
		err := from.Scan(&name, &d.Value, &d.Version)
		d.Name = string(name)
		docs = append(docs, d)
		return err
	}))
	slices.SortFunc(docs, func(a, b store.Doc) int { return strings.Compare(a.Name, b.Name) })
	return docs, err
}
