package cli

import (
	"context"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/task"
)

func (a *app) reportCommand() *cobra.Command {
	var queueName string
	cmd := &cobra.Command{
		Use:   "report NAME VALUE",
		Short: "Send a value from your monitoring to a queue's pressure levels",
		Long: `Send a reading from your own monitoring to a queue's pressure levels. It counts for a minute, or until you report that name again.

The name is one under "readings" in weir.toml, or depth, errorRate or oldestAgeMs.`,
		Example: `weir report --queue mail cpu 0.93`,
		Args:    needs("the name of a reading and its value", 2, 2),
		RunE: a.withQueue(func(ctx context.Context, q *queue, args []string) error {
			return a.reportReading(ctx, q, queueName, args[0], args[1])
		}),
	}
	cmd.Flags().StringVarP(&queueName, "queue", "q", task.DefaultQueue, "the `name` of the queue")
	cmd.Flag("queue").DefValue = strconv.Quote(task.DefaultQueue)
	return cmd
}

func (a *app) reportReading(ctx context.Context, q *queue, queueName, name, text string) error {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return usagef("the value must be a number, not %q", text)
	}
	if !q.config.Queues[queueName].HasLevels() {
		a.warnf("these settings have no pressure levels for queue %q, so the reading counts only in processes that have some", queueName)
	}
	if err := q.ReportReading(ctx, queueName, name, value); err != nil {
		return err
	}
	status, err := q.Status(ctx)
	if err != nil {
		return err
	}
	var pressure weir.PressureStatus
	if i := slices.IndexFunc(status.Queues, func(s weir.QueueStatus) bool { return s.Name == queueName }); i >= 0 {
		pressure = status.Queues[i].Pressure
	}
	return a.print(pressure, func() { a.out.Print(pressureText(queueName, &pressure)) })
}
