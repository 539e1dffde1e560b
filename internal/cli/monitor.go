package cli

import (
	"context"

	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/server"
)

// A monitor serves the health checks and the metrics of run-workers.
type monitor struct {
	*server.Server
	config server.Config
}

// startMonitor answers health checks at once, while the store is being opened.
func (a *app) startMonitor(address string) (*monitor, error) {
	tokens, err := takeTokens()
	if err != nil {
		return nil, err
	}
	m := &monitor{config: server.Config{Address: address, Tokens: tokens, MaxConnections: defaultMaxConnections}}
	m.Server, err = a.listen(&m.config)
	return m, err
}

// openMonitor adds the metrics, once the store is open.
func (a *app) openMonitor(ctx context.Context, m *monitor, w *worker) (stop func()) {
	stop = m.Monitor(ctx, w.Queue)
	a.notef("Health checks and metrics are at %s.", m.URL())
	if m.Exposed() && !m.config.Tokens.Grant(httpapi.Read) {
		a.warnf("anyone who can reach %s can read the metrics, which name queues, types and dependencies; set WEIR_READ_TOKEN to ask for a token", m.config.Address)
	}
	return stop
}
