package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/weirqueue/weir/internal/pace"
)

// Scrub rebuilds the file and empties its log, so that no byte of a deleted row is left in either.
// PRAGMA secure_delete would not do: it misses the copies that earlier changes to a row left behind.
func (s *Store) Scrub(ctx context.Context) (left string, err error) {
	pages, err := resultOf(ctx, s.read, (*txn).pageCounts)
	if err != nil {
		return "", err
	}
	if pages.userTables {
		return fmt.Sprintf("The bytes of deleted rows stay in %s until you run VACUUM and then PRAGMA wal_checkpoint(TRUNCATE). "+
			"Weir does not do that to a file with your own tables, because it can change their rowids.", s.path), nil
	}
	if err := s.rebuild(ctx); err != nil {
		return "", err
	}
	const longestWait = 10 * time.Second
	for began := time.Now(); time.Since(began) < longestWait; {
		err := s.withWriter(ctx, (*writer).truncateWAL)
		if !errors.Is(err, sqlite3.BUSY) {
			return "", err
		}
		if err := pace.Sleep(ctx, 100*time.Millisecond); err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("the deleted rows are still in %s and its log, because a long read is using them: try again when it has ended", s.path)
}
