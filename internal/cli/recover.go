package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
)

func (a *app) recoverCommand() *cobra.Command {
	var policy string
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Recover the tasks of workers that have died",
		Long: `Recover the tasks of workers that have died. Workers do this by themselves, unless their crash policy is manual. A live worker's tasks are never taken.

On PostgreSQL, it takes about 15 s to be sure that a worker has died.`,
		Example: `weir recover
weir recover --crash-policy dead-letter`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			q, err := a.openWith(ctx, mustExist, policy)
			if err != nil {
				return err
			}
			defer q.close()
			n, err := q.Recover(ctx)
			if err != nil {
				return err
			}
			return a.printChanged(ctx, q, weir.Filter{}, changed{Count: n}, "recover", "recovered")
		},
	}
	crashPolicyFlag(cmd, &policy, "requeue", "fail", "dead-letter")
	return cmd
}
