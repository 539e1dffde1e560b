package formattest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5"

	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/testing/pgtest"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

// storedWorker is the worker that the files of format 1 list.
const storedWorker = "gone"

func TestSQLiteIsNotUpgradedUnderAnOldWorker(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "weir.db")
	check(t, os.WriteFile(path, read(t, sqliteFile), 0o600))
	check(t, os.Mkdir(path+"-workers", 0o700))
	sum := sha256.Sum256([]byte(storedWorker))
	lock := flock.New(filepath.Join(path+"-workers", hex.EncodeToString(sum[:16])))
	check(t, lock.Lock())

	_, err := sqlite.Open(t.Context(), path)
	testenv.Mentions(t, fmt.Sprint(err), "an older Weir are running ("+storedWorker+")")

	check(t, lock.Unlock())
	s, err := sqlite.Open(t.Context(), path)
	check(t, err)
	check(t, s.Close())
}

func TestPostgreSQLIsNotUpgradedUnderAnOldWorker(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	server, schema := pgtest.Split(t, url)
	beat := "update " + schema + ".worker set dead = false, seen = clock_timestamp()"
	pgtest.Exec(t, url, strings.ReplaceAll(string(read(t, postgresDump)), dumpedSchema, schema)+";"+beat)
	conn, err := pgx.Connect(t.Context(), server)
	check(t, err)
	defer conn.Close(t.Context())
	alive, kill := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	worker.Go(func() {
		for pace.Sleep(alive, 50*time.Millisecond) == nil {
			if _, err := conn.Exec(t.Context(), beat); err != nil {
				t.Error(err)
			}
		}
	})

	_, err = postgres.Connect(t.Context(), url)
	kill()
	worker.Wait()
	testenv.Mentions(t, fmt.Sprint(err), "an older Weir are running ("+storedWorker+")")

	s, err := postgres.Connect(t.Context(), url)
	check(t, err)
	check(t, s.Close())
}
