package sqlite

import (
	"context"
	"io/fs"
	"os"
	"testing"
)

func TestBackupIsConsistentWhileOthersWrite(t *testing.T) {
	t.Parallel()
	s, path := open(t, newPath(t)), newPath(t)
	_, err := s.Write(t.Context(), insertion(1000, 10_000))
	check(t, err)
	producer := spawn(t, "endless producer", s.path)
	producer.nextLine(t)
	check(t, s.Backup(t.Context(), path))
	check(t, producer.Process.Kill())

	var verdict string
	var bodies int64
	check(t, userDB(t, ncruces, path).QueryRow(`SELECT *, (SELECT count(*) FROM weir_body) FROM pragma_integrity_check`).Scan(&verdict, &bodies))
	if verdict != "ok" || bodies < 1010 {
		t.Fatalf("the copy has %d tasks, and its check says %q", bodies, verdict)
	}
	wantCount(t, open(t, path, MustExist()), bodies)
}

func TestBackupOverwritesNothingAndLeavesNoPart(t *testing.T) {
	t.Parallel()
	s, path := open(t, newPath(t)), newPath(t)
	check(t, insert(t.Context(), s, 1))
	wantIs(t, s.Backup(t.Context(), s.path), fs.ErrExist)
	wantCount(t, s, 1)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantIs(t, s.Backup(ctx, path), context.Canceled)
	_, err := os.Stat(path)
	wantIs(t, err, fs.ErrNotExist)
}
