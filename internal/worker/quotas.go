package worker

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/weirqueue/weir/internal/guard"
	"github.com/weirqueue/weir/internal/ratelimit"
)

// A quotaLearner passes on the quotas in the responses that come under one ticket.
type quotaLearner struct {
	last atomic.Pointer[http.Response] // a transport and its caller may both check one response
	told atomic.Bool                   // a remote worker has passed some on
}

func (l *quotaLearner) learn(g *Guards, ticket *guard.Ticket, resp *http.Response) {
	readings := ratelimit.Read(resp.Header, time.Now()) // a virtual clock says nothing of the service's
	if len(readings) == 0 {
		return
	}
	if last := l.last.Swap(resp); last != resp { //nolint:bodyclose // it is only compared
		g.Set.Learn(*ticket, readings, last == nil, g.node.Now())
	}
}

// LearnQuotas tells the guards of the quotas that resp states, if ctx belongs to a guarded call or to a task with a dependency.
func LearnQuotas(ctx context.Context, resp *http.Response) {
	if a := attemptFrom(ctx); a.learner != nil {
		a.learner.learn(a.guards, a.ticket, resp)
	} else if j := JobFrom(ctx); j != nil && j.guarded {
		j.learner.learn(j.Guards(), &j.ticket, resp)
	}
}

// learnUnder makes the attempt learn under its own ticket or, if it has none, as the enclosing call or job does.
func (a *attempt) learnUnder(ctx context.Context, ticket guard.Ticket) {
	switch outer := attemptFrom(ctx); {
	case ticket != guard.Ticket{}:
		a.ticket, a.learner = &ticket, new(quotaLearner)
	case outer.guards == a.guards && outer.dependency == a.dependency:
		a.ticket, a.learner = outer.ticket, outer.learner
	}
}
