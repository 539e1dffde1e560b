package alert

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/alertstate"
	"github.com/weirqueue/weir/internal/document"
	"github.com/weirqueue/weir/internal/testing/testenv"
	"github.com/weirqueue/weir/internal/testing/teststore"
)

func TestAnEraseTakesTheCustomerOutOfStoredAlerts(t *testing.T) {
	ctx, store := t.Context(), teststore.SQLite(t)()
	q, shared := weir.New(store), inStore{store, document.AlertPrefix + "chat"}
	_, err := q.EnqueueMany(ctx, []weir.Spec{
		{ID: "secret-order", Type: "mail", Tenant: "secret-shop", Dependency: "secret.example"}, {ID: "other", Type: "mail", Dependency: "api"},
	})
	testenv.Check(t, err)
	kept := alertstate.Trouble{Kind: alertstate.Problem, Problem: weir.ProblemStuck, Subject: "other", Reason: "other is stuck"}
	troubles := []alertstate.Trouble{
		{Kind: alertstate.Problem, Problem: weir.ProblemStranded, Subject: "secret-order", Reason: "one waits for secret-order"},
		{Kind: alertstate.Outage, Subject: "secret.example", Reason: "secret.example is down"},
		{Kind: alertstate.Outage, Subject: "api", Reason: "secret-shop's calls to api have got 503"},
		kept,
	}
	testenv.Check(t, shared.edit(ctx, func(st *state) { st.update(&Rule{}, &snapshot{at: steady(0), troubles: troubles}) }))

	_, eraseErr := q.Erase(ctx, weir.Filter{Tenant: "secret-shop"}, weir.EraseOptions{})
	st, err := shared.read(ctx)
	testenv.Check(t, errors.Join(eraseErr, err))
	if stored := string(st.encode()); strings.Contains(stored, "secret") {
		t.Fatalf("the store still has %s", stored)
	}
	for _, at := range []time.Time{steady(1), steady(1).Add(recoveryDelay)} {
		st.update(&Rule{}, &snapshot{at: at, troubles: []alertstate.Trouble{{Kind: alertstate.Outage, Subject: "api"}, kept}})
	}
	testenv.Equal(t, "the alert that waited", (&Alert{News: st.Outbox[0].News}).describe(),
		"Weir: a stranded problem, whose details were erased\noutage of an erased dependency: its details were erased\noutage of api: its details were erased\nother is stuck")
	testenv.Equal(t, "the next", (&Alert{News: st.Outbox[1].News}).describe(),
		"Weir: outage of an erased dependency is over, after about 1s\nstranded problem (an erased task) is over, after about 1s")
}
