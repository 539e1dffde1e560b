package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	leastPagesToShrink = 256 // a few free pages are soon used again
	pagesPerShrinkStep = 256
	longestShrink      = time.Minute
	incrementalVacuum  = 2 // a value of PRAGMA auto_vacuum
)

// pageCounts say how much of the file is in use, and whether the rest can be given back.
type pageCounts struct {
	total, free int64
	incremental bool // pages can be moved a few at a time
	userTables  bool
}

func (x *txn) pageCounts() pageCounts {
	return pageCounts{
		total:       x.query(`PRAGMA page_count`).first(),
		free:        x.query(`PRAGMA freelist_count`).first(),
		incremental: x.query(`PRAGMA auto_vacuum`).first() == incrementalVacuum,
		userTables:  x.query(`SELECT 1 FROM sqlite_schema WHERE tbl_name NOT GLOB 'weir_*' AND tbl_name NOT GLOB 'sqlite_*'`).exists(),
	}
}

// nearlyEmpty reports whether a rebuild is much quicker than moving pages, and hardly holds up other writers.
func (p pageCounts) nearlyEmpty() bool { return p.total-p.free <= min(4096, p.total/16) }

// Shrink gives free space back to the file system, if a quarter of the file is free.
//
// When half of it is free, the file is rebuilt if it was not made for that, or if it is nearly
// empty. It is not rebuilt if it has an application's tables, whose rowids could change.
func (s *Store) Shrink(ctx context.Context) error {
	pages, err := resultOf(ctx, s.read, (*txn).pageCounts)
	switch {
	case err != nil || pages.free < leastPagesToShrink:
		return err
	case !pages.userTables && pages.free >= pages.total/2 && (!pages.incremental || pages.nearlyEmpty()):
		err = s.rebuild(ctx)
	case pages.incremental && pages.free >= pages.total/4:
		err = s.dropFreePages(ctx, pages.free)
	default:
		return nil
	}
	// The file is cut only at a checkpoint. A failed rebuild has left a long log, too.
	return errors.Join(err, s.truncateWAL(ctx))
}

// dropFreePages takes short transactions, and leaves other writers half of the time. SQLite searches
// its free list for each page that it moves, so a file of gigabytes may take more than one call.
func (s *Store) dropFreePages(ctx context.Context, pages int64) error {
	step := fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, pagesPerShrinkStep)
	for limit := time.Now().Add(longestShrink); pages > 0 && time.Now().Before(limit); pages -= pagesPerShrinkStep {
		began := time.Now()
		if err := s.write(ctx, func(x *txn) { x.exec(step) }); err != nil {
			return err
		}
		time.Sleep(time.Since(began))
	}
	return nil
}

// rebuild copies what is in use through a temporary file, which may be too large for memory.
func (s *Store) rebuild(ctx context.Context) error {
	return s.withWriter(ctx, func(w *writer) error {
		release, err := s.lockRestart(ctx) // VACUUM cannot run in a transaction, so guardRestart cannot serve
		if err != nil {
			return err
		}
		defer release()
		w.SetInterrupt(ctx)
		err = w.Exec(`PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM`)
		w.SetInterrupt(context.Background())
		return errors.Join(err, w.Exec(writerSettings))
	})
}
