package sqlite

import (
	"os"
	"testing"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
)

func sizeOnDisk(t *testing.T, s *Store) (size int64) {
	t.Helper()
	for _, suffix := range []string{"", walSuffix} {
		info, err := os.Stat(s.path + suffix)
		check(t, err)
		size += info.Size()
	}
	return size
}

func TestShrinkGivesBackTheSpaceOfDeletedTasks(t *testing.T) {
	t.Parallel()
	format1 := migrations[0] + `UPDATE weir_meta SET format = 1;`
	const tasks, each = 1000, 12_000
	for name, c := range map[string]struct {
		before, after string // SQL that is run before and after the store is first opened
		deleted       int
		shrinks       bool
	}{
		"new":                        {deleted: 900, shrinks: true},
		"new, with a user's table":   {after: `CREATE TABLE orders (n)`, deleted: 900, shrinks: true},
		"new, nearly all deleted":    {deleted: 950, shrinks: true},
		"new, little deleted":        {deleted: 150},
		"format 1":                   {before: format1, deleted: 900, shrinks: true},
		"format 1, in a user's file": {before: format1 + `CREATE TABLE orders (n)`, deleted: 900},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := newPath(t)
			db := userDB(t, ncruces, path)
			execute(t, db, c.before+`; SELECT 1`)
			s, other := open(t, path), open(t, path)
			execute(t, db, c.after+`; SELECT 1`)

			w := insertion(tasks, each)
			for _, inserted := range w.Insert {
				inserted.State = task.Succeeded
			}
			_, err := s.Write(t.Context(), w)
			check(t, err)
			_, err = s.Write(t.Context(), &store.Write{Delete: w.Insert[:c.deleted]})
			check(t, err)
			check(t, s.Shrink(t.Context()))

			size, live := sizeOnDisk(t, s), int64(tasks-c.deleted)*each
			if c.shrinks && size > live*3/2 || !c.shrinks && size < tasks*each {
				t.Errorf("the files take %d bytes, for %d bytes of payloads", size, live)
			}
			check(t, insert(t.Context(), other, 1))
			wantCount(t, s, int64(tasks-c.deleted+1))
			var verdict string
			check(t, db.QueryRow(`PRAGMA integrity_check`).Scan(&verdict))
			if pages, err := resultOf(t.Context(), other.read, (*txn).pageCounts); verdict != "ok" || c.shrinks && !pages.incremental {
				t.Errorf("the check says %q, and the pages are %+v, %v", verdict, pages, err)
			}
		})
	}
}
