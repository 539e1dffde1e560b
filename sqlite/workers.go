package sqlite

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/weirqueue/weir/internal/store"
)

// A session is a lock on a file beside the database. The kernel releases it
// when the process dies, and not before, however long it is frozen. Someone may
// delete that file, so where it can the session also locks a byte of the log.
type session struct {
	store *Store
	name  string
	lock  *flock.Flock
	wal   *os.File // if hasRangeLocks
}

func (s *Store) lockPath(worker string) string {
	sum := sha256.Sum256([]byte(worker))
	return filepath.Join(s.path+"-workers", hex.EncodeToString(sum[:16]))
}

// removeLock tidies up. A file that stays behind does no harm.
func (s *Store) removeLock(worker string) { _ = os.Remove(s.lockPath(worker)) }

// Join registers a worker.
func (s *Store) Join(ctx context.Context, name string, report []byte) (store.Session, error) {
	// An empty read fails if the store is closed, or its files are gone.
	if err := s.read(ctx, func(*txn) {}); err != nil {
		return nil, err
	}
	ses := &session{store: s, name: name, lock: flock.New(s.lockPath(name), flock.SetPermissions(0o600))}
	if err := s.createLockFile(ses.lock.Path()); err != nil {
		return nil, err
	}
	// The locks come before the row, so that no one sees the worker without them.
	if locked, err := ses.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("a worker named %q has already joined", name)
	}
	err := ses.lockWAL()
	s.sessions.Store(ses, nil)
	if err == nil {
		err = s.write(ctx, func(x *txn) { x.exec(`INSERT INTO weir_session VALUES (?, ?)`, name, report) })
	}
	if err != nil {
		return nil, errors.Join(err, ses.Close())
	}
	return ses, nil
}

// createLockFile makes the file and its folder, for the database's owner even if root is running.
func (s *Store) createLockFile(path string) error {
	database, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	folder, err := openLike(database, filepath.Dir(path), os.O_RDONLY)
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := openLike(database, path, os.O_RDONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	return file.Close()
}

func (ses *session) lockWAL() (err error) {
	if !hasRangeLocks {
		return nil
	}
	if ses.wal, err = os.Open(ses.store.files.wal.path); err != nil {
		return err
	}
	_, err = tryLock(ses.wal, sharedLock, workerBytes.byteFor(ses.name)) // no one takes an exclusive lock there
	return err
}

// Workers lists those that have joined and have not been evicted.
func (s *Store) Workers(ctx context.Context) ([]store.Worker, error) {
	return resultOf(ctx, s.read, func(x *txn) []store.Worker {
		return collect(x.query(`SELECT name, report FROM weir_session ORDER BY name`), func(r row) store.Worker {
			name := r.text(0)
			return store.Worker{Name: name, Report: r.blob(1), Alive: !s.dead(name), Silent: s.silent(name)}
		})
	})
}

// silent is how long ago a worker last touched its lock file, or zero if that is not known.
func (s *Store) silent(worker string) time.Duration {
	file, err := os.Stat(s.lockPath(worker))
	if err != nil {
		return 0
	}
	return max(0, time.Since(file.ModTime()))
}

// dead reports whether a worker certainly holds no lock.
func (s *Store) dead(worker string) bool { return s.lockFileFree(worker) && !s.mayHoldWAL(worker) }

// lockFileFree tries for a shared lock, so that two who ask at once do not take each other for the worker.
func (s *Store) lockFileFree(worker string) bool {
	probe := flock.New(s.lockPath(worker), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	return free || errors.Is(err, fs.ErrNotExist)
}

func (s *Store) mayHoldWAL(worker string) bool {
	if !hasRangeLocks {
		return false
	}
	log, err := os.Open(s.files.wal.path)
	if err != nil {
		return true
	}
	defer log.Close()
	held, err := otherLock(log, workerBytes.byteFor(worker))
	return held != unlocked || err != nil
}

func (x *txn) workerNames() []string {
	return collect(x.query(`SELECT name FROM weir_session ORDER BY name`), func(r row) string { return r.text(0) })
}

func (x *txn) evict(workers []string) {
	for _, name := range workers {
		x.exec(`DELETE FROM weir_session WHERE name = ?`, name)
	}
	x.evicted = append(x.evicted, workers...)
}

func (ses *session) Beat(ctx context.Context, report []byte) ([]string, error) {
	// This sign of life costs no commit. It is only for reports, so the worker goes on without it.
	_ = os.Chtimes(ses.lock.Path(), time.Time{}, time.Now())
	in := ses.store.read
	if report != nil {
		in = ses.store.write
	}
	names, err := resultOf(ctx, in, func(x *txn) []string {
		if report != nil {
			x.exec(`UPDATE weir_session SET report = ? WHERE name = ?`, report, ses.name)
		}
		return x.workerNames()
	})
	if err != nil {
		return nil, err
	}
	if !slices.Contains(names, ses.name) {
		return nil, store.ErrEvicted
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == ses.name || !ses.store.dead(name) }), nil
}

func (ses *session) Lease() time.Duration { return 0 }

func (ses *session) Close() error {
	if _, open := ses.store.sessions.LoadAndDelete(ses); !open {
		return nil
	}
	defer ses.store.removeLock(ses.name)
	if ses.wal != nil {
		// Closing is not enough while a child that is being started has a copy of the descriptor.
		_, _ = tryLock(ses.wal, unlocked, workerBytes)
		defer ses.wal.Close()
	}
	return ses.lock.Unlock()
}
