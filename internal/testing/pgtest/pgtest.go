// Package pgtest gives tests a real PostgreSQL: a throwaway cluster, PgBouncer
// in front of it, and a proxy that misbehaves on request.
package pgtest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/testing/testenv"
)

const schemaParameter = "weir_schema"

// shared is the one cluster of a test binary.
var shared struct {
	sync.Mutex
	cluster *Cluster
}

// URL returns the address of an empty store that belongs to t: a schema of its
// own on the server that WEIR_TEST_POSTGRES names, or else on a throwaway
// cluster that lasts until [Stop]. Without PostgreSQL it skips the test.
func URL(t testing.TB) string {
	t.Helper()
	schema := "weir_test_" + strings.ToLower(rand.Text())
	server := os.Getenv("WEIR_TEST_POSTGRES")
	if server == "" {
		server = sharedURL(t)
	} else {
		t.Cleanup(func() { Exec(t, server, "drop schema if exists "+schema+" cascade") })
	}
	u := parse(t, server)
	query := u.Query()
	query.Set(schemaParameter, schema)
	u.RawQuery = query.Encode()
	return u.String()
}

func sharedURL(t testing.TB) string {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster == nil {
		shared.cluster = mustStart(t)
	}
	return shared.cluster.URL()
}

// Stop removes the cluster that [URL] started, if any. Call it from TestMain.
func Stop() {
	shared.Lock()
	defer shared.Unlock()
	if shared.cluster != nil {
		_ = shared.cluster.Close() // no test is left to fail
		shared.cluster = nil
	}
}

// Dedicated returns a cluster that t may stop and restart. It does not sync,
// which only a crash of the machine would show.
func Dedicated(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	c := mustStart(t, settings...)
	t.Cleanup(func() { testenv.Check(t, c.Close()) })
	return c
}

func mustStart(t testing.TB, settings ...string) *Cluster {
	t.Helper()
	c, err := NewCluster(append([]string{"fsync=off", "full_page_writes=off"}, settings...)...)
	if errors.Is(err, ErrNotInstalled) {
		testenv.Missing(t, "PostgreSQL", "install it (apt-get install postgresql), or set WEIR_TEST_POSTGRES to a server's URL")
	}
	testenv.Check(t, err)
	return c
}

// Split takes a store's URL apart into one that any driver accepts and the schema.
func Split(t testing.TB, storeURL string) (server, schema string) {
	t.Helper()
	u := parse(t, storeURL)
	query := u.Query()
	schema = query.Get(schemaParameter)
	if schema == "" {
		schema = "weir"
	}
	query.Del(schemaParameter)
	u.RawQuery = query.Encode()
	return u.String(), schema
}

// Exec runs SQL in the database of a store's URL.
func Exec(t testing.TB, storeURL, sql string) {
	t.Helper()
	server, _ := Split(t, storeURL)
	testenv.Check(t, execute(server, sql))
}

func execute(server, sql string) error {
	ctx := context.Background() // t.Context has ended by the time of a cleanup
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

func parse(t testing.TB, address string) *url.URL {
	t.Helper()
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		t.Fatal("pgtest: a server's address must look like postgres://user:password@host:port/database")
	}
	return u
}
