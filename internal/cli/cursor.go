package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir/internal/steprequest"
)

func (a *app) cursorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cursor [TEXT]",
		Short: "Save or print the task's position in a long loop",
		Long:  "With a text, save it as the cursor of the task that this script belongs to. Without one, print the cursor that was last saved, in any attempt, or nothing.",
		Example: `page=$(weir cursor)
weir cursor $((page+1))`,
		Args: needs("a text", 0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var request steprequest.Cursor
			if len(args) == 1 {
				if !utf8.ValidString(args[0]) {
					return usagef("the cursor must be UTF-8 text")
				}
				if request.Cursor, err = json.Marshal(args[0]); err != nil {
					return err
				}
			}
			stored, err := askWorker[steprequest.Cursor](context.WithoutCancel(cmd.Context()), "cursor", request)
			if err != nil || len(args) == 1 || stored.Cursor == nil {
				return err
			}
			var text string
			if json.Unmarshal(stored.Cursor, &text) != nil { // it was not saved by this command
				text = string(stored.Cursor)
			}
			_, err = fmt.Fprintln(os.Stdout, text)
			return badInput(err)
		},
	}
}
