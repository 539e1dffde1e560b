package sqlite

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/weirqueue/weir/internal/store"
)

// A checkpointState says how much of the log has been copied into the database.
type checkpointState struct {
	salt      uint64 // changes each time the log starts again from its beginning
	copied    uint32 // frames
	attempted uint32 // more than copied while a checkpoint is writing, and after one that failed
}

// readIndex reads the header of the log's index: https://sqlite.org/walformat.html#the_wal_index_header
func readIndex(index *os.File) (frames uint32, state checkpointState, err error) {
	var header [136]byte
	_, err = index.ReadAt(header[:], 0)
	order := binary.NativeEndian
	return order.Uint32(header[16:]), checkpointState{order.Uint64(header[32:]), order.Uint32(header[96:]), order.Uint32(header[128:])}, err
}

// guardRestart protects the open write transaction from other programs' checkpoints, until release is called.
//
// When all of the log has been copied, the next commit starts it again. If SQLite before 3.51.3 is
// beginning a checkpoint at that moment, it marks the new commits as copied, and they are lost. So this
// keeps any checkpoint from beginning or, if one has begun, keeps the log from starting again.
func (s *Store) guardRestart(ctx context.Context, x *txn) (release func()) {
	if !hasRangeLocks {
		return func() {}
	}
	frames, state, err := readIndex(s.index)
	x.fail(err)
	if x.err != nil || state.copied != frames {
		return func() {}
	}
	release, err = s.lockRestart(ctx)
	x.fail(err)
	return release
}

// lockRestart takes the lock for [Store.guardRestart]. The caller must have the writer. Release is never nil.
func (s *Store) lockRestart(ctx context.Context) (release func(), err error) {
	for tries := 0; hasRangeLocks; tries++ {
		for _, lock := range [...]byteRange{checkpointLockByte, lastReaderByte} {
			if locked, err := tryLock(s.index, sharedLock, lock); err != nil {
				return func() {}, err
			} else if locked {
				return func() {
					_, _ = tryLock(s.index, unlocked, lock)
					_ = s.files.content.check() // or it would take the restart for a sign of a checkpoint
				}, nil
			}
		}
		if !s.retry(ctx, tries) { // a checkpoint holds a reader's lock only for a moment
			return func() {}, cmp.Or(ctx.Err(), store.ErrClosed)
		}
	}
	return func() {}, nil
}

// An overwriteWatch notices when a file is copied over the database, which leaves the inode the same.
// Only a checkpoint may change the database, so a change without one is an overwrite.
type overwriteWatch struct {
	path     string
	database osFile
	index    *os.File

	mu          sync.Mutex
	state       checkpointState // as it was just before the next two were read
	info        fs.FileInfo
	header      [100]byte
	overwritten bool
}

func (w *overwriteWatch) check() error {
	if !hasRangeLocks {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.overwritten {
		if err := w.compare(); err != nil || !w.overwritten {
			return err
		}
		// This makes lockFileSet refuse newcomers, who could not tell.
		_, _ = tryLock(w.index, sharedLock, fileSetBytes.byteFor("overwritten"))
	}
	return store.GoneError(w.path + " was overwritten while it was in use, and no longer fits its log: " +
		"stop every process, delete its -wal and -shm files, and copy it again")
}

// compare looks at the files again, and notes how they are.
func (w *overwriteWatch) compare() error {
	_, before, err := readIndex(w.index)
	if err != nil {
		return err
	}
	info, err := w.database.Stat()
	if err != nil {
		return err
	}
	if w.info != nil && info.Size() == w.info.Size() && info.ModTime().Equal(w.info.ModTime()) && before == w.state {
		return nil
	}
	var header [100]byte
	if _, err := w.database.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, after, err := readIndex(w.index)
	if err != nil {
		return err
	}
	noCheckpoint := w.info != nil && w.state.copied == w.state.attempted && before == w.state && after == w.state
	w.overwritten = noCheckpoint && (info.Size() != w.info.Size() || header != w.header) // touching the file does no harm
	w.state, w.info, w.header = before, info, header
	return nil
}
