//go:build linux || darwin

package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/internal/task"
	"github.com/weirqueue/weir/internal/testing/testenv"
)

// closedStore makes a store of n tasks that no one has open.
func closedStore(t *testing.T, n int) string {
	s := open(t, newPath(t))
	check(t, insert(t.Context(), s, n))
	check(t, s.Close())
	return s.path
}

func TestAStoreStopsWhenOneOfItsFilesGoes(t *testing.T) {
	t.Parallel()
	for how, harm := range map[string]func(path string) error{
		"deleted":  os.Remove,
		"renamed":  func(path string) error { return os.Rename(path, path+".old") },
		"replaced": func(path string) error { return os.Rename(closedStore(t, 1), path) },
	} {
		for _, suffix := range []string{"", walSuffix, indexSuffix} {
			t.Run(how+suffix, func(t *testing.T) {
				s := open(t, newPath(t))
				session, err := s.Join(t.Context(), "w", nil)
				check(t, err)
				tx := begin(t, userDB(t, modernc, s.path))
				check(t, harm(s.path+suffix))

				// A newcomer would share only some of the files with s.
				_, err = Open(t.Context(), s.path)
				wantError(t, err, s.path, "stop that process")

				_, readErr := s.Keys(t.Context(), store.KeyQuery{Names: []string{"k"}})
				_, beatErr := session.Beat(t.Context(), nil)
				for _, err := range []error{insert(t.Context(), s, 1), insert(t.Context(), s.Tx(tx).(store.UserTx), 1), readErr, beatErr} {
					wantError(t, err, s.path+suffix+" was ", "restart this process")
				}
			})
		}
	}
}

func TestAStoreWorksAgainWhenItsFolderIsPutBack(t *testing.T) {
	t.Parallel()
	s := open(t, newPath(t))
	folder := filepath.Dir(s.path)
	check(t, insert(t.Context(), s, 2))
	check(t, os.Rename(folder, folder+".old"))
	wantError(t, insert(t.Context(), s, 10), "deleted or renamed")
	check(t, os.Rename(folder+".old", folder))
	check(t, insert(t.Context(), s, 1))
	wantCount(t, open(t, s.path), 3)
}

// copyOf is what a kill would leave of a database that has lost its log.
func copyOf(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	check(t, err)
	to := newPath(t)
	check(t, os.WriteFile(to, data, 0o600))
	return to
}

func TestCommitsInALogThatIsPartedFromItsDatabaseAreSaved(t *testing.T) {
	t.Parallel()
	for name, notice := range map[string]func(*Store){
		"write": func(s *Store) { _ = insert(t.Context(), s, 1) },
		"read":  func(s *Store) { _, _ = s.Workers(t.Context()) },
		"close": func(s *Store) { _ = s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := open(t, newPath(t))
			check(t, insert(t.Context(), s, 5))
			check(t, os.Remove(s.path+walSuffix))
			notice(s)
			wantCount(t, open(t, copyOf(t, s.path)), 5)

			// A backup is restored. The old log must go into the old file, not into the new one.
			s = open(t, newPath(t))
			check(t, insert(t.Context(), s, 5))
			check(t, os.Rename(s.path, s.path+".old"))
			check(t, os.Rename(closedStore(t, 2), s.path))
			notice(s)
			wantCount(t, open(t, copyOf(t, s.path+".old")), 5)
			check(t, s.Close())
			wantCount(t, open(t, s.path), 2)
		})
	}
}

func TestASecondNameIsRefused(t *testing.T) {
	t.Parallel()
	s, link := open(t, newPath(t)), newPath(t)
	check(t, os.Link(s.path, link))
	_, err := Open(t.Context(), link)
	wantError(t, err, link, "hard link")
	wantError(t, insert(t.Context(), s.Tx(begin(t, userDB(t, modernc, link))).(store.UserTx), 1), link, "hard link")
	check(t, insert(t.Context(), s, 1))

	check(t, os.Remove(s.path))
	_, err = Open(t.Context(), link)
	wantError(t, err, link, "stop that process")
}

func TestATransactionOnAnEarlierFileOfTheSamePathIsRefused(t *testing.T) {
	t.Parallel()
	path := closedStore(t, 1)
	db := userDB(t, modernc, path)
	execute(t, db, `SELECT * FROM weir_meta`)
	for _, suffix := range []string{"", walSuffix, indexSuffix} {
		check(t, os.Remove(path+suffix))
	}
	wantError(t, insert(t.Context(), open(t, path).Tx(begin(t, db)).(store.UserTx), 1), "another database", "open the *sql.DB again")
}

func TestAStoreOpensAndClosesBesideAnotherLibrary(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{"opens": ``, "is refused": `UPDATE weir_meta SET format = 99`} {
		t.Run(name, func(t *testing.T) {
			path := closedStore(t, 1)
			db := userDB(t, modernc, path)
			execute(t, db, `CREATE TABLE orders (n); `+settings)
			tx := begin(t, db)
			_, err := tx.Exec(`UPDATE weir_meta SET format = ?`, len(migrations))
			check(t, err)

			if s, err := Open(t.Context(), path); settings != "" {
				wantError(t, err, "format 99")
			} else {
				check(t, err)
				wantCount(t, s, 1)
				check(t, s.Close())
			}

			index, err := os.Open(path + indexSuffix)
			check(t, err)
			defer index.Close()
			if held, err := otherLock(index, writeLockByte); held != exclusiveLock {
				t.Fatalf("the user's write lock is gone: %v", err)
			}
		})
	}
}

func TestAStoreThatIsAloneLeavesOneFile(t *testing.T) {
	t.Parallel()
	first := open(t, newPath(t))
	second := open(t, first.path)
	wantCount(t, second, 0)
	check(t, first.Close())
	check(t, second.Close())
	if left, _ := os.ReadDir(filepath.Dir(first.path)); len(left) != 1 {
		t.Fatalf("the folder holds %v", left)
	}
}

func TestAWorkerWhoseLockFileIsDeletedIsAliveUntilItDies(t *testing.T) {
	t.Parallel()
	s := open(t, newPath(t))
	session, err := s.Join(t.Context(), "parent", nil)
	check(t, err)
	c := spawn(t, "worker", s.path)
	c.nextLine(t)
	check(t, c.Process.Signal(syscall.SIGSTOP))
	check(t, os.RemoveAll(s.path+"-workers"))
	if dead, err := session.Beat(t.Context(), nil); err != nil || len(dead) > 0 {
		t.Fatalf("the dead are %v, %v; want none", dead, err)
	}
	check(t, c.Process.Kill())
	_ = c.Wait()
	if dead, err := session.Beat(t.Context(), nil); !slices.Equal(dead, []string{"child"}) {
		t.Fatalf("the dead are %v, %v; want the child", dead, err)
	}
}

func TestRootMakesFilesForTheStoresOwner(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Missing(t, "the right to give files away", "run the test as root")
	}
	const owner, group = 1234, 5678
	path := closedStore(t, 1)
	check(t, os.Chown(path, owner, group))
	_, err := open(t, path).Join(t.Context(), "w", nil)
	check(t, err)
	files, _ := filepath.Glob(path + "*")
	locks, _ := filepath.Glob(path + "-workers/*")
	if files = append(files, locks...); len(files) != 5 {
		t.Fatalf("the store's files are %q", files)
	}
	for _, file := range files {
		info, err := os.Stat(file)
		check(t, err)
		mode := map[bool]fs.FileMode{false: 0o600, true: 0o700}[info.IsDir()]
		if stat := info.Sys().(*syscall.Stat_t); stat.Uid != owner || stat.Gid != group || info.Mode().Perm() != mode {
			t.Errorf("%s belongs to %d:%d, with mode %v", file, stat.Uid, stat.Gid, info.Mode())
		}
	}
}

func TestAFileThatIsCopiedOverTheDatabaseIsNoticed(t *testing.T) {
	t.Parallel()
	for name, first := range map[string]func(*Store) error{
		"by a write": func(s *Store) error { return insert(t.Context(), s, 1) },
		"by a read":  func(s *Store) error { _, err := s.Workers(t.Context()); return err },
	} {
		t.Run(name, func(t *testing.T) {
			s, backup := open(t, closedStore(t, 1)), newPath(t)
			check(t, s.Backup(t.Context(), backup))
			check(t, os.Chtimes(s.path, time.Now(), time.Now().Add(time.Hour)))
			check(t, insert(t.Context(), s, 1))

			data, err := os.ReadFile(backup)
			check(t, err)
			check(t, os.WriteFile(s.path, data, 0o600))
			wantError(t, first(s), s.path+" was overwritten")
			wantError(t, insert(t.Context(), s, 1), s.path+" was overwritten")
			_, err = Open(t.Context(), s.path)
			wantError(t, err, "stop that process")
		})
	}
}

func TestCheckpointsAreNotTakenForOverwriting(t *testing.T) {
	t.Parallel()
	s := open(t, newPath(t))
	other, db := open(t, s.path), userDB(t, modernc, s.path)
	done := make(chan struct{})
	var readers errgroup.Group
	readers.Go(func() (err error) {
		for ; err == nil; _, err = s.Workers(t.Context()) {
			select {
			case <-done:
				return nil
			default:
			}
		}
		return err
	})
	for i := range 60 {
		check(t, insert(t.Context(), other, 50))
		execute(t, db, []string{`SELECT 1`, `PRAGMA wal_checkpoint`, `PRAGMA wal_checkpoint(TRUNCATE)`}[i%3])
	}
	close(done)
	check(t, readers.Wait())
}

func TestTheLogNeverStartsAgainDuringAnothersCheckpoint(t *testing.T) {
	t.Parallel()
	s := open(t, newPath(t))
	check(t, insert(t.Context(), s, 1))
	db := userDB(t, ncruces, s.path)
	checkpointer, err := os.OpenFile(s.path+indexSuffix, os.O_RDWR, 0)
	check(t, err)
	defer checkpointer.Close()
	lock := func(mode lockMode) bool {
		locked, err := tryLock(checkpointer, mode, checkpointLockByte)
		check(t, err)
		return locked
	}
	startsAgain := func(commit func()) bool {
		execute(t, db, `PRAGMA wal_checkpoint`)
		_, before, _ := readIndex(s.index)
		commit()
		_, after, _ := readIndex(s.index)
		return before.salt != after.salt
	}

	if startsAgain(func() { lock(exclusiveLock); check(t, insert(t.Context(), s, 1)); lock(unlocked) }) {
		t.Error("the log started again after a checkpoint had begun")
	}
	if !startsAgain(func() {
		check(t, s.Atomically(t.Context(), store.LockNothing, func(tx store.Tx) error {
			if lock(exclusiveLock) {
				t.Error("a checkpoint could begin")
			}
			return insert(t.Context(), tx, 1)
		}))
	}) {
		t.Error("the log did not start again when that was safe")
	}
}

func TestARebuildDoesNotStartTheLogAgainDuringAnothersCheckpoint(t *testing.T) {
	t.Parallel()
	s := open(t, newPath(t))
	w := insertion(200, 12_000)
	for _, inserted := range w.Insert {
		inserted.State = task.Succeeded
	}
	_, err := s.Write(t.Context(), w)
	check(t, err)
	_, err = s.Write(t.Context(), &store.Write{Delete: w.Insert})
	check(t, err)
	execute(t, userDB(t, ncruces, s.path), `PRAGMA wal_checkpoint`)
	checkpointer, err := os.OpenFile(s.path+indexSuffix, os.O_RDWR, 0)
	check(t, err)
	defer checkpointer.Close()
	_, err = tryLock(checkpointer, exclusiveLock, checkpointLockByte)
	check(t, err)

	_, before, _ := readIndex(s.index)
	check(t, s.Shrink(t.Context()))
	if _, after, _ := readIndex(s.index); after.salt != before.salt {
		t.Error("the log started again after a checkpoint had begun")
	}
	if pages, err := resultOf(t.Context(), s.read, (*txn).pageCounts); err != nil || pages.free > 0 {
		t.Errorf("the pages are %+v, %v", pages, err)
	}
}

func TestStoresThatOpenAndCloseSideBySideLeaveNothingOpen(t *testing.T) {
	t.Parallel()
	path := closedStore(t, 1)
	var users errgroup.Group
	for range 4 {
		users.Go(func() error {
			for range 25 {
				s, err := Open(t.Context(), path)
				if err != nil {
					return err
				}
				_, err = s.Docs(t.Context(), store.DocQuery{})
				if err = errors.Join(err, s.Close()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	check(t, users.Wait())
	info, err := os.Stat(path)
	check(t, err)
	if left, err := descriptorsOn(info); err != nil || len(left) > 0 {
		t.Fatalf("%d descriptors are still open: %v", len(left), err)
	}
}

func TestAnUpgradeDoesNotStartTheLogAgainDuringAnothersCheckpoint(t *testing.T) {
	t.Parallel()
	path := newPath(t)
	execute(t, userDB(t, ncruces, path), `PRAGMA journal_mode = WAL;`+migrations[0]+`UPDATE weir_meta SET format = 1; PRAGMA wal_checkpoint`)
	checkpointer, err := os.OpenFile(path+indexSuffix, os.O_RDWR, 0)
	check(t, err)
	defer checkpointer.Close()
	_, err = tryLock(checkpointer, exclusiveLock, checkpointLockByte)
	check(t, err)

	_, before, _ := readIndex(checkpointer)
	if _, after, _ := readIndex(open(t, path).index); after.salt != before.salt {
		t.Error("the log started again after a checkpoint had begun")
	}
}
