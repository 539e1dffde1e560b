package dashboard_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestATasksPageShowsItsStepsAndChildren(t *testing.T) {
	t.Parallel()
	s := newSite(t, weirtest.New(t))
	s.Handle("order", func(ctx context.Context, _ *weir.Job) (json.RawMessage, error) {
		_, err := weir.Step(ctx, "<b>charge</b>", func(ctx context.Context) (string, error) {
			_, err := s.Enqueue(ctx, weir.Spec{Type: "good"}, weir.AsChild())
			return "receipt-17", err
		})
		if err != nil {
			return nil, err
		}
		return weir.Await[json.RawMessage](ctx, "address", 0)
	})
	s.add(weir.Spec{ID: "a", Type: "order"}, weir.Spec{ID: "plain", Type: "good"})
	s.DrainAll()
	s.get("task?id=a").says("Steps", "<b>charge</b>", "receipt-17", `waiting for the signal "address"`, "Its children", "1 of 1")
	s.get("task?id=plain").omits("Steps", "Its children")
}

func TestQuestionsAndNoticesTellOfDescendants(t *testing.T) {
	t.Parallel()
	s := newSite(t, weirtest.New(t))
	s.Handle("fan", func(ctx context.Context, _ *weir.Job) (json.RawMessage, error) {
		_, err := s.Enqueue(ctx, weir.Spec{Type: "unhandled"}, weir.AsChild())
		return nil, err
	})
	s.add(weir.Spec{ID: "parent", Type: "fan"})
	s.DrainAll()
	s.post("task?id=parent", "do=cancel&id=parent").says("descendants are cancelled too")
	asked := s.post("tasks", "do=cancel-matches&state=blocked&type=fan").says("Cancel 1 task?", "descendants")
	s.confirm(asked, "").says("Cancelled the blocked tasks with type “fan”, and their descendants: 2 in all.")
	s.post("tasks", "do=replay-matches&state=cancelled&type=fan").says("Replay 1 task?", "descendants")
}
