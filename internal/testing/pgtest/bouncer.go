package pgtest

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirqueue/weir/internal/testing/testenv"
)

const bouncerConfig = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = md5
auth_file = users
pool_mode = transaction
server_round_robin = 1
default_pool_size = %d
max_client_conn = 800
`

// Bouncer starts PgBouncer in transaction mode in front of a store's server,
// until t ends, and returns the store's URL through it.
func Bouncer(t testing.TB, storeURL string) string {
	t.Helper()
	return BouncerWithPool(t, storeURL, 80)
}

// BouncerWithPool is [Bouncer] with at most so many connections to the server.
func BouncerWithPool(t testing.TB, storeURL string, connections int) string {
	t.Helper()
	program, err := find("pgbouncer", "/usr/sbin")
	if err != nil {
		testenv.Missing(t, "PgBouncer", "install it (apt-get install pgbouncer)")
	}
	server, err := pgconn.ParseConfig(storeURL)
	testenv.Check(t, err)
	port, err := freePort()
	testenv.Check(t, err)
	dir, err := newFolder("", map[string]string{
		"config": fmt.Sprintf(bouncerConfig, server.Host, server.Port, port, connections),
		"users":  fmt.Sprintf("%q %q\n", server.User, server.Password),
	})
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, os.RemoveAll(dir)) })

	through := redirect(parse(t, storeURL), net.JoinHostPort("127.0.0.1", port))
	plain, _ := Split(t, through)
	d, err := startDaemon(dir, plain, "KILL", program, "config")
	testenv.Check(t, err)
	t.Cleanup(func() { d.stop("KILL") })
	return through
}

// redirect points a store's URL at a go-between, which speaks no TLS.
func redirect(u *url.URL, address string) string {
	query := u.Query()
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = address, query.Encode()
	return u.String()
}
