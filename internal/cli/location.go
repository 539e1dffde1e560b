package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/postgres"
	"github.com/weirqueue/weir/sqlite"
)

// A location says where the store is.
type location struct {
	secret   string // the path or the URL, which may hold a password
	shown    string // the same without one
	postgres bool
	schema   string // on PostgreSQL
}

// connectionLike matches a connection string, which must not become the name of a file.
var connectionLike = regexp.MustCompile(`://|^\w{2,}:.*@|(^|\s)(host|password|dbname)=`)

var (
	// keywordString matches libpq's other form of connection string, such as "host=db dbname=app".
	keywordString = regexp.MustCompile(`^\s*(\w+\s*=(?s:.*)\s)?(host|hostaddr|port|user|password|dbname|service)\s*=`)
	keywordPair   = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*('(?:\\.|[^'\\])*'|(?:\\.|\S)*)`)
)

// location reads --db, or else WEIR_DB. Its errors never quote a URL.
func (a *app) location() (location, error) {
	db := cmp.Or(a.db, os.Getenv("WEIR_DB"), "weir.db")
	if !strings.HasPrefix(db, "postgres://") && !strings.HasPrefix(db, "postgresql://") && !keywordString.MatchString(db) {
		if connectionLike.MatchString(db) {
			return location{}, usagef("--db or WEIR_DB is neither a file's path nor a PostgreSQL URL\n" +
				"Write it like weir.db or postgres://user@host/database.")
		}
		return location{secret: db, shown: db}, nil
	}
	return postgresLocation(db)
}

func (l location) open(ctx context.Context, mode openMode, onUpgrade func(weir.Upgrade)) (store weir.Store, err error) {
	if l.postgres {
		store, err = postgres.Connect(ctx, l.secret, append(listIf(mode == mustExist, postgres.MustExist()), postgres.OnUpgrade(onUpgrade))...)
	} else if err = checkStorePath(l.secret); err == nil {
		store, err = sqlite.Open(ctx, l.secret, append(listIf(mode == mustExist, sqlite.MustExist()), sqlite.OnUpgrade(onUpgrade))...)
	}
	switch {
	case mode == mustExist && errors.Is(err, fs.ErrNotExist):
		return nil, usagef("%w%s\nName the store with --db or WEIR_DB, or start one with weir add, enqueue or run.", err, l.nearby())
	case err != nil && l.postgres:
		return nil, fmt.Errorf("cannot open %s: %w", l.shown, err)
	}
	return store, err
}

// checkStorePath refuses a mistyped path, which would otherwise look like a failure of the store.
func checkStorePath(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return usagef("%s is a folder, not a store\nName a file in it, such as %s.", path, filepath.Join(path, "weir.db"))
	}
	if info, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return usagef("cannot open the store %s: there is no folder %s", path, filepath.Dir(path))
	}
	return nil
}

func (l location) nearby() string {
	if l.postgres {
		return ""
	}
	dir, name := filepath.Split(l.secret)
	stores := slices.DeleteFunc(filesIn(dir), func(file string) bool { // not weir.toml, nor weir itself
		return filepath.Ext(file) != ".db" && filepath.Ext(file) != filepath.Ext(name)
	})
	return guessLine(name, stores)
}

// storeSuffixes end the names of the files of a SQLite store.
var storeSuffixes = []string{"", "-wal", "-shm", "-journal", "-workers"}

// ownsFile returns a test for the paths of the store's own files, which need not exist yet.
func (l location) ownsFile() func(path string) bool {
	if l.postgres {
		return func(string) bool { return false }
	}
	given := inRealFolder(l.secret)
	resolved := given
	if target, err := filepath.EvalSymlinks(given); err == nil {
		resolved = target
	}
	return func(path string) bool {
		if !strings.Contains(path, filepath.Base(given)) && !strings.Contains(path, filepath.Base(resolved)) {
			return false // most lines are not worth a system call
		}
		path = inRealFolder(path)
		suffix, ok := strings.CutPrefix(path, resolved)
		return ok && slices.Contains(storeSuffixes, suffix) || path == given || filepath.Dir(path) == resolved+"-workers"
	}
}

// inRealFolder makes a path absolute, and resolves the symbolic links in its folder.
func inRealFolder(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(dir, filepath.Base(path))
	}
	return path
}

// secretParameters are those of a PostgreSQL URL that are never shown.
var secretParameters = []string{"password", "sslpassword", "oauth_client_secret", "scram_client_key", "scram_server_key"}

func postgresLocation(db string) (location, error) {
	config, err := pgconn.ParseConfig(db)
	hide := withoutSecrets
	if keywordString.MatchString(db) {
		hide = keywordsWithoutSecrets
	}
	shown, unambiguous := hide(db)
	if err != nil || !unambiguous {
		return location{}, usagef("--db or WEIR_DB is not a valid PostgreSQL URL, or names a file that cannot be read\n" +
			"Write it like postgres://user@host/database, and percent-encode any / @ or %% in a password.\n" +
			"Or write it like \"host=db user=me dbname=app\", with single quotes around a value that has spaces.")
	}
	return location{secret: db, shown: shown, postgres: true, schema: cmp.Or(config.RuntimeParams["weir_schema"], "weir")}, nil
}

// keywordsWithoutSecrets is ambiguous if a password has become part of another value, as after an empty one.
func keywordsWithoutSecrets(db string) (shown string, unambiguous bool) {
	var kept []string
	for _, pair := range keywordPair.FindAllStringSubmatch(db, -1) {
		if !slices.Contains(secretParameters, pair[1]) {
			kept = append(kept, pair[1]+"="+pair[2])
		}
	}
	shown = strings.Join(kept, " ")
	hasSecret := func(name string) bool { return strings.Contains(strings.ToLower(shown), name+"=") }
	return shown, !slices.ContainsFunc(secretParameters, hasSecret) && !strings.Contains(shown, "://")
}

// withoutSecrets splits a URL as libpq does, which takes more than net/url: several hosts, or
// a socket's folder. It is ambiguous if a / or @ in a password may have pushed the rest into view.
func withoutSecrets(db string) (shown string, unambiguous bool) {
	scheme, rest, _ := strings.Cut(db, "://")
	var user string
	var hasPassword bool
	if i := strings.IndexAny(rest, "@/"); i >= 0 && rest[i] == '@' {
		user, _, hasPassword = strings.Cut(rest[:i], ":")
		user, rest = user+"@", rest[i+1:]
	}
	address, query, _ := strings.Cut(rest, "?")
	before, _, strayAt := strings.Cut(address, "@")
	if strayAt && (hasPassword || strings.Contains(before, ":")) || strings.Contains(user, "?") {
		return "", false
	}
	var kept []string
	for parameter := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(parameter, "=")
		name, _ = url.PathUnescape(strings.TrimSpace(name)) // pgx refuses what this would
		if strings.Contains(name, "@") {
			return "", false
		}
		if name != "" && !slices.Contains(secretParameters, name) {
			kept = append(kept, parameter)
		}
	}
	return strings.TrimSuffix(scheme+"://"+user+address+"?"+strings.Join(kept, "&"), "?"), true
}
