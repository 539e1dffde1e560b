package cli

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/pace"
	"github.com/weirqueue/weir/internal/server"
)

type serveFlags struct {
	workerFlags
	listen, cert, key string
	maxConnections    int
}

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API, the dashboard and metrics, and run tasks",
		Long: `Serve the HTTP API, remote workers, the dashboard, metrics and health checks. It also runs http tasks, and the types, schedules and alerts in weir.toml.

Requests need the token in WEIR_TOKEN. Without one, a token is generated and shown once, as a login link. A token in WEIR_READ_TOKEN can only read, one in WEIR_ENQUEUE_TOKEN can add tasks and follow them, and one in WEIR_WORK_TOKEN can run tasks as a remote worker.

Each variable can hold several tokens, with commas between them. Or add _FILE to its name, and give it the path of a file with a token on each line. The server follows changes to that file.`,
		Example: `weir serve
weir serve --allow-private 10.0.0.0/8
weir serve --listen :8443 --tls-cert cert.pem --tls-key key.pem`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), &f) },
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:7411", "the `address` to listen on")
	flags.StringVar(&f.cert, "tls-cert", "", "serve HTTPS with the PEM certificates in this `file`, which is read at the start")
	flags.StringVar(&f.key, "tls-key", "", "the `file` with the key of --tls-cert")
	flags.IntVar(&f.maxConnections, "max-connections", defaultMaxConnections, "past `N` connections, answer only health checks")
	flags.Var(rangesFlag(&f.allowPrivate), "allow-private", "let http tasks from the API reach this private address or range (repeatable)")
	flags.Lookup("allow-exec").Usage = "accept exec tasks over HTTP, and run them from PostgreSQL; anyone who may enqueue can then run commands here"
	return cmd
}

func (a *app) serve(ctx context.Context, f *serveFlags) error {
	settings, generated, err := f.settings()
	if err != nil {
		return err
	}
	s, err := a.listen(&settings)
	if err != nil {
		return err
	}
	defer s.Close()
	w, err := a.awaitWorker(ctx, &f.workerFlags, s.URL(), settings.Log)
	if err != nil {
		return err
	}
	defer w.close()
	if err := a.announceServer(s, w, generated); err != nil {
		return err
	}
	a.warnOfScheduledCommands(ctx, w)
	defer a.supervise(ctx, w)()

	check := func(spec weir.Spec) error { return w.live.Load().check(spec) }
	options := append(listIf(f.allowExec, httpapi.AllowExec()), httpapi.CheckTasks(check),
		httpapi.MaxBody(max(httpapi.DefaultMaxBody, 2*int64(w.config.MaxPayload))))
	return s.Run(ctx, w.Queue, a.signals.again, options...)
}

const defaultMaxConnections = 4096

// listen starts a server that has no queue yet.
func (a *app) listen(c *server.Config) (*server.Server, error) {
	if c.Address == "" { // as from an unset variable, and the system would take it for every interface
		return nil, usagef("--listen needs an address, such as 127.0.0.1:8080")
	}
	c.Log = slog.New(newLogHandler(a.err))
	s, err := server.Listen(*c)
	if err != nil {
		return nil, usagef("%w\nChoose another address with --listen, such as 127.0.0.1:8080.", err)
	}
	return s, nil
}

// settings also returns the token that it made up, if no token has full access.
func (f *serveFlags) settings() (c server.Config, generated string, err error) {
	c = server.Config{Address: f.listen, MaxConnections: f.maxConnections}
	switch {
	case f.maxConnections < 1:
		return c, "", usagef("--max-connections must be at least 1, not %d", f.maxConnections)
	case (f.cert == "") != (f.key == ""):
		return c, "", usagef("--tls-cert and --tls-key go together")
	case f.cert != "":
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return c, "", usagef("cannot use --tls-cert %s with --tls-key %s: %w", f.cert, f.key, err)
		}
		c.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if c.Tokens, err = takeTokens(); err == nil && !c.Tokens.Grant(httpapi.Full) {
		generated = rand.Text()
		err = c.Tokens.Add(generated, httpapi.Full)
	}
	return c, generated, err
}

// awaitWorker opens the store, and waits for as long as its server is down.
func (a *app) awaitWorker(ctx context.Context, f *workerFlags, url string, log *slog.Logger) (*worker, error) {
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		w, err := a.openWorker(ctx, mayCreate, f)
		if !serverIsDown(err) {
			return w, err
		}
		log.WarnContext(ctx, "waiting for PostgreSQL", "health", url+"/readyz", "error", err)
		if err := pace.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// serverIsDown reports whether waiting may help, as it would not with a wrong password or database.
func serverIsDown(err error) bool {
	if errors.Is(err, pgconn.ErrReadOnlyConnection) { // as in a switchover
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes for a failed connection, a lack of resources, and starting up or shutting down.
		return slices.Contains([]string{"08", "53", "57"}, refusal.Code[:min(2, len(refusal.Code))])
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	_, lookup := errors.AsType[*net.DNSError](err)
	return network || lookup || errors.Is(err, context.DeadlineExceeded) ||
		connecting && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
}

func (a *app) announceServer(s *server.Server, w *worker, generated string) error {
	where := struct {
		URL   string `json:"url"`
		Token string `json:"token,omitzero"`
	}{s.URL(), generated}
	if s.Exposed() {
		a.warnf("tokens will cross the network unencrypted; use --tls-cert, or a proxy that adds TLS")
	}
	return a.print(where, func() {
		a.err.Printf("Serving %s at %s with %s. Ctrl-C stops.", w.location.shown, s.URL(), term.Count(w.Workers(), "worker"))
		if generated != "" {
			a.err.Print("Log in with this link. Its token is also the API's, until the server stops; set WEIR_TOKEN for one that lasts.",
				"  "+term.Cyan.Of(s.LoginURL(generated)))
		}
	})
}
