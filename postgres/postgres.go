// Package postgres keeps Weir's tasks in PostgreSQL 13 or later, so that
// workers and producers on many machines share one queue.
//
//	store, err := postgres.Open(ctx, pool)
//	q := weir.New(store)
//
// It sets up its own tables, needs no superuser, and works through PgBouncer in
// transaction mode.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/weirqueue/weir/internal/store"
	"github.com/weirqueue/weir/weirtype"
)

// A Store is a queue's tables in one schema. It is safe for concurrent use.
type Store struct {
	settings
	reader

	location string
	quoted   string // the schema, ready for SQL
	space    int64  // tells this schema's advisory locks and notifications from another's
	id       string // tells this Store's notifications from another's
	pool     *pool

	// These limit the connections for work, and for the kinds of work that may wait long.
	workConns, keyConns, depthConns *semaphore.Weighted

	needsPrimary atomic.Bool // a server has refused a write
	escapesText  atomic.Bool
	behindPooler atomic.Bool
	identity     atomic.Pointer[identity] // as the clock was last read; its server is zero if that was a standby

	clock     clock
	lanes     atomic.Int64 // roughly how many there were at the last fold
	lastSeq   atomic.Int64 // every task yet to be added gets a higher one
	watchers  store.Watchers
	userTxs   openUserTxs
	qualified sync.Map // each statement's SQL for this schema, by its text

	dead deadRows

	notifier, folder, vacuumer, frozenEnder, userTxPoller backgroundLoop
	closing                                               context.Context // ends when Close is called
	close                                                 func()
}

var _ store.Store = (*Store)(nil)

type settings struct {
	schema      string
	mustExist   bool
	onUpgrade   func(weirtype.Upgrade)
	timeout     time.Duration                     // of one round trip
	deadAfter   time.Duration                     // how long a worker may go without a heartbeat
	starvingAge time.Duration                     // of a transaction that Hazards reports
	trace       func(context.Context, *statement) // sees each statement before it is sent
}

// An Option changes how a store is opened.
type Option func(*settings)

// Schema names the schema that holds the tables. The default is "weir".
func Schema(name string) Option { return func(s *settings) { s.schema = name } }

// MustExist makes opening create nothing. If the tables are missing, the error
// matches [io/fs.ErrNotExist].
func MustExist() Option { return func(s *settings) { s.mustExist = true } }

// OnUpgrade has report called as the upgrade of an older store goes on, one call at a time.
// Without this option, the progress is logged with [log/slog.Default].
func OnUpgrade(report func(weirtype.Upgrade)) Option {
	return func(s *settings) { s.onUpgrade = report }
}

// Open opens the store in pool's database, and sets it up if it is new.
//
// The store makes its own connections from pool's configuration, so handlers
// that use all of pool cannot hold it up. It never uses or closes pool itself.
func Open(ctx context.Context, pool *pgxpool.Pool, opts ...Option) (*Store, error) {
	return open(ctx, pool.Config(), opts)
}

// Connect is [Open] for a URL or connection string that psql takes. The extra
// parameter weir_schema sets the schema, unless [Schema] does.
func Connect(ctx context.Context, url string, opts ...Option) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	const parameter = "weir_schema"
	if name, ok := config.ConnConfig.RuntimeParams[parameter]; ok {
		delete(config.ConnConfig.RuntimeParams, parameter)
		opts = append([]Option{Schema(name)}, opts...)
	}
	return open(ctx, config, opts)
}

func open(ctx context.Context, config *pgxpool.Config, opts []Option) (*Store, error) {
	workConns := int(max(config.MaxConns, 10))
	s := &Store{
		settings:   settings{schema: "weir", timeout: 20 * time.Second, deadAfter: 10 * time.Second, starvingAge: 5 * time.Minute},
		id:         rand.Text(),
		workConns:  semaphore.NewWeighted(int64(workConns)),
		keyConns:   semaphore.NewWeighted(4),
		depthConns: semaphore.NewWeighted(2),
	}
	s.trace = func(context.Context, *statement) {}
	for _, opt := range opts {
		opt(&s.settings)
	}
	if err := checkSchemaName(s.schema); err != nil {
		return nil, err
	}
	s.quoted, s.space = quote(s.schema), int64(crc32.ChecksumIEEE([]byte("weir "+s.schema))>>1)
	at := config.ConnConfig
	s.location = fmt.Sprintf("%s:%d/%s, schema %s", at.Host, at.Port, cmp.Or(at.Database, at.User), s.quoted)
	s.reader = reader{run: s.read}
	s.pool = newPool(ctx, 2*workConns, config.MaxConnIdleTime, func(ctx context.Context) (*connection, error) {
		return s.connect(ctx, config)
	})
	s.startLoops(context.WithoutCancel(ctx))
	err := s.setUp(ctx)
	if err == nil {
		err = s.synchronize(ctx, forWork)
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return s, nil
}

func (s *Store) startLoops(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	closing, beginClose := context.WithCancel(ctx)
	s.closing = closing
	var loops sync.WaitGroup
	start := func(do func(context.Context) time.Duration) backgroundLoop {
		loop := make(backgroundLoop, 1)
		loops.Go(func() { loop.serve(ctx, closing.Done(), do) })
		return loop
	}
	s.notifier, s.folder, s.frozenEnder = start(s.notify), start(s.fold), start(s.endFrozen)
	s.vacuumer, s.userTxPoller = start(s.vacuum), start(s.pollUserTxs)
	s.close = sync.OnceFunc(func() {
		// A producer that exits at once still wakes the workers, unless the database is away.
		beginClose()
		timeout := time.AfterFunc(time.Second, cancel)
		loops.Wait()
		timeout.Stop()
		cancel()
		s.pool.close()
	})
}

// Location names the server, the database and the schema, without credentials.
func (s *Store) Location() string { return s.location }

// Close closes the store's own connections, once calls under way have returned.
func (s *Store) Close() error {
	s.close()
	return nil
}

func (s *Store) closed() bool { return s.closing.Err() != nil }
