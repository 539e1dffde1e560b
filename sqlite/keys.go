package sqlite

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/weirqueue/weir/internal/store"
)

func bindKey(c call, k *store.Key) call {
	return c.with(k.Name, k.Seq, k.Nonce, optionalText(k.Holder), k.Digest, optionalTime(k.Expires))
}

var keyInserter = newInserter(`INSERT OR IGNORE INTO weir_key VALUES (?,?,?,?,?,?)`, bindKey, nil)

func (x *txn) putKeys(puts []store.KeyPut) {
	var fresh []*store.Key
	for _, p := range puts {
		k := &store.Key{Name: p.Name, Seq: p.Task.Seq, Nonce: p.Task.Nonce, Holder: p.Task.Name, Digest: p.Digest}
		k.Expires = fromMicros(p.Expires.UnixMicro())
		switch {
		case p.Replaces != 0:
			x.replaceKey(k, p.Replaces)
		case !x.keyBuffer.hold(k):
			fresh = append(fresh, k)
		}
	}
	if len(fresh) > 0 {
		x.flushKeys()
		x.insertKeys(fresh)
	}
	x.flushKeysIfFull()
}

func (x *txn) insertKeys(keys []*store.Key) {
	slices.SortFunc(keys, func(a, b *store.Key) int { return strings.Compare(a.Name, b.Name) })
	if keyInserter.insert(x, keys) != len(keys) {
		x.fail(store.ErrConflict)
	}
	if b := x.keyBuffer; b != nil && b.stored != nil {
		for _, k := range keys {
			b.stored.add(k.Name)
		}
	}
}

func (x *txn) replaceKey(k *store.Key, nonce int64) {
	if x.keyBuffer != nil && x.keyBuffer.keys[k.Name] != nil {
		x.flushKeys()
	}
	update := x.query(`UPDATE weir_key SET seq = ?2, nonce = ?3, holder = ?4, digest = ?5, expires = ?6 WHERE name = ?1 AND nonce = ?7`)
	if bindKey(update, k).with(nonce).exec() == 0 {
		x.fail(store.ErrConflict)
	}
}

func (x *txn) dropKeys(drops []store.KeyDrop) {
	for _, k := range drops {
		x.flushKeys()
		x.exec(`DELETE FROM weir_key WHERE name = ? AND nonce = ?`, k.Name, k.Nonce)
	}
}

func (x *txn) sweepKeys(before time.Time) int {
	if before.IsZero() {
		return 0
	}
	x.flushKeys()
	return x.exec(`DELETE FROM weir_key WHERE name IN (SELECT name FROM weir_key WHERE expires < ? LIMIT ?)`, before, store.SweepLimit)
}

func (x *txn) keys(q store.KeyQuery) []store.Key {
	if q.Names != nil {
		return x.namedKeys(q.Names)
	}
	x.flushKeys()
	var keys []store.Key
	for _, from := range q.AllRanges() {
		end := len(keys) + q.Limit
		for r := range x.query(`SELECT name, seq, nonce, holder, digest, coalesce(expires, ?)
			FROM weir_key WHERE name >= ? AND name <> ? ORDER BY name`, time.Time{}, max(from.Prefix, from.After), from.After).rows {
			k := r.key()
			if len(keys) >= end || !strings.HasPrefix(k.Name, from.Prefix) {
				break
			}
			keys = append(keys, k)
		}
	}
	return keys
}

func (x *txn) namedKeys(names []string) (keys []store.Key) {
	b := cmp.Or(x.keyBuffer, &keyBuffer{})
	if x.keyBuffer != nil {
		b.free = make(map[string]bool, len(names))
	}
	for _, name := range names {
		found := len(keys)
		if k := b.keys[name]; k != nil {
			keys = append(keys, *k)
		} else if b.stored == nil || b.stored.mayHave(name) {
			keys = append(keys, collect(x.query(`SELECT name, seq, nonce, holder, digest, coalesce(expires, ?)
				FROM weir_key WHERE name = ?`, time.Time{}, name), row.key)...)
		}
		if len(keys) == found && b.free != nil {
			b.free[name] = true
		}
	}
	return keys
}

func (r row) key() store.Key {
	return store.Key{Name: r.text(0), Seq: r.int(1), Nonce: r.int(2), Holder: r.text(3), Digest: r.int(4), Expires: r.time(5)}
}
