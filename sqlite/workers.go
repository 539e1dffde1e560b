package sqlite

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/weirqueue/weir/internal/store"
)

// A session is a lock on a file beside the database. The kernel releases it
// when the process dies, and not before, however long it is frozen.
type session struct {
	store *Store
	name  string
	lock  *flock.Flock
}

func (s *Store) lockPath(worker string) string {
	sum := sha256.Sum256([]byte(worker))
	return filepath.Join(s.path+"-workers", hex.EncodeToString(sum[:16]))
}

// removeLock tidies up. A file that stays behind does no harm.
func (s *Store) removeLock(worker string) { _ = os.Remove(s.lockPath(worker)) }

// Join registers a worker.
func (s *Store) Join(ctx context.Context, name string, report []byte) (store.Session, error) {
	ses := &session{s, name, flock.New(s.lockPath(name), flock.SetPermissions(0o600))}
	if err := os.MkdirAll(filepath.Dir(ses.lock.Path()), 0o700); err != nil {
		return nil, err
	}
	// The lock comes before the row, so that no one sees the worker without it.
	if locked, err := ses.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fmt.Errorf("a worker named %q has already joined", name)
	}
	s.sessions.Store(ses, nil)
	if err := s.write(ctx, func(x *txn) { x.exec(`INSERT INTO weir_worker VALUES (?, ?)`, name, report) }); err != nil {
		return nil, errors.Join(err, ses.Close())
	}
	return ses, nil
}

// Workers lists those that have joined and have not been evicted.
func (s *Store) Workers(ctx context.Context) ([]store.Worker, error) {
	return resultOf(ctx, s.read, func(x *txn) []store.Worker {
		return collect(x.query(`SELECT name, report FROM weir_worker ORDER BY name`), math.MaxInt, func(r row) store.Worker {
			name := r.text(0)
			return store.Worker{Name: name, Report: x.keep(r.raw(1)), Alive: !s.dead(name)}
		})
	})
}

// dead reports whether a worker certainly holds no lock. It tries for a shared
// one, so that two who ask at once do not take each other for the worker.
func (s *Store) dead(worker string) bool {
	probe := flock.New(s.lockPath(worker), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = probe.Close() }()
	free, err := probe.TryRLock()
	return free || errors.Is(err, fs.ErrNotExist)
}

func (x *txn) evict(workers []string) {
	for _, name := range workers {
		x.exec(`DELETE FROM weir_worker WHERE name = ?`, name)
	}
	x.evicted = append(x.evicted, workers...)
}

func (ses *session) Beat(ctx context.Context, report []byte) ([]string, error) {
	in := ses.store.read
	if report != nil {
		in = ses.store.write
	}
	names, err := resultOf(ctx, in, func(x *txn) []string {
		if report != nil {
			x.exec(`UPDATE weir_worker SET report = ? WHERE name = ?`, report, ses.name)
		}
		return collect(x.query(`SELECT name FROM weir_worker`), math.MaxInt, func(r row) string { return r.text(0) })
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
	return ses.lock.Unlock()
}
