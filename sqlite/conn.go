package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/vfs"

	"github.com/weirqueue/weir/internal/store"
)

// A conn is a connection and its prepared statements. One goroutine uses it at a time.
type conn struct {
	*sqlite3.Conn
	prepared map[string]*sqlite3.Stmt
	lanes    laneCache
	file     osFile
	wal      *walFile // the writer's, once it is set up
}

// fileURI names a database. With modeof, its journals get the file's own permissions.
func fileURI(path string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(path), "+", "%20")
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?modeof=" + escaped
}

// connect opens a file that exists. While another connection has it locked,
// SQLite asks retry whether to try again.
func connect(path string, retry func(ctx context.Context, tries int) bool) (*conn, error) {
	openConnsInFlux.RLock()
	defer openConnsInFlux.RUnlock()
	db, err := sqlite3.OpenFlags(fileURI(path)+"&vfs="+gatheringVFS, sqlite3.OPEN_READWRITE|sqlite3.OPEN_URI)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: db, prepared: map[string]*sqlite3.Stmt{}}
	file, err := db.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	c.file = osFileOf(file.(vfs.File))
	openConns.Store(c.file.Fd(), c)
	// Without this guarantee, SQLite prepares some statements anew whenever they are bound.
	_, err = db.Config(sqlite3.DBCONFIG_ENABLE_QPSG, true)
	if err = errors.Join(err, db.BusyHandler(retry)); err != nil {
		return nil, errors.Join(err, c.close())
	}
	return c, nil
}

// pause waits before another try at a lock. It does not back off far, or
// whoever had waited longest would have the worst chance.
func pause(tries int) {
	const step, longest = 100 * time.Microsecond, 4 * time.Millisecond
	time.Sleep(rand.N(min(step*time.Duration(4+tries/4), longest)))
}

func (c *conn) prepare(sql string) (statement, error) {
	stmt := c.prepared[sql]
	if stmt == nil {
		var err error
		if stmt, _, err = c.PrepareFlags(expand(sql), sqlite3.PREPARE_PERSISTENT); err != nil {
			return nil, err
		}
		c.prepared[sql] = stmt
	}
	return stmt, nil
}

// transact runs fn between begin and a commit. It rolls back if x fails or fn panics.
func (c *conn) transact(ctx context.Context, begin string, fn func(*txn)) *txn {
	x := &txn{db: c, lanes: &c.lanes}
	committed := false
	defer func() {
		c.SetInterrupt(context.Background())
		if !c.GetAutocommit() {
			x.fail(c.Exec(`ROLLBACK`))
		}
		if x.changedLanes && !committed {
			c.lanes = laneCache{}
		}
	}()
	c.SetInterrupt(ctx)
	x.exec(begin)
	if x.err == nil {
		fn(x)
	}
	x.fail(ctx.Err())
	c.SetInterrupt(context.Background()) // so that a commit is never in doubt
	if c.wal != nil {
		c.wal.gathering = true
		defer c.wal.stopGathering()
	}
	x.exec(`COMMIT`)
	committed = x.err == nil
	return x
}

func (c *conn) close() error {
	openConns.Delete(c.file.Fd())
	var errs []error
	for _, stmt := range c.prepared {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, c.Close())...)
}

// explain puts an error of SQLite's in the user's terms. It leaves other errors alone.
func (s *Store) explain(ctx context.Context, err error) error {
	code, ok := errors.AsType[sqlite3.ErrorCode](err)
	switch {
	case !ok:
		return err
	case (code == sqlite3.BUSY || code == sqlite3.INTERRUPT) && ctx.Err() != nil:
		return ctx.Err()
	case code == sqlite3.BUSY && s.isClosed():
		return store.ErrClosed
	case code == sqlite3.FULL || errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("the disk that holds %s is full: %w", s.path, err)
	case errors.Is(err, errOtherFileSet):
		return fmt.Errorf("%s, or its -wal or -shm file, was deleted, renamed or replaced while another process was using it: "+
			"stop that process first", s.path)
	case code == sqlite3.CANTOPEN || code == sqlite3.READONLY:
		return cmp.Or(checkPermissions(s.path), fmt.Errorf("%s: %w", s.path, err))
	case code == sqlite3.NOTADB:
		return fmt.Errorf("%s is not a SQLite database", s.path)
	default:
		return fmt.Errorf("%s: %w", s.path, err)
	}
}
