package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirqueue/weir/internal/lists"
)

const unlimited = math.MaxInt

// needs accepts from least to most arguments, and otherwise says what they should be.
func needs(what string, least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least {
			return fmt.Errorf("%s needs %s", cmd.Name(), what)
		} else if len(args) > most {
			return fmt.Errorf("%s takes %s, and does not expect %q", cmd.Name(), what, args[most])
		}
		return nil
	}
}

// noArguments is for a command that takes none. For one with commands of its own, it suggests the nearest.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || !cmd.HasSubCommands() {
		return needs("no arguments", 0, 0)(cmd, args)
	}
	guess := guessLine(args[0], commandNames(cmd))
	for _, sub := range cmd.Commands() {
		if slices.Contains(sub.SuggestFor, args[0]) {
			guess = fmt.Sprintf("\nDid you mean %q?", sub.Name())
		}
	}
	return fmt.Errorf("%s has no command %q%s", cmd.CommandPath(), args[0], guess)
}

func commandNames(cmd *cobra.Command) []string {
	return lists.Map(cmd.Commands(), (*cobra.Command).Name)
}

// flagError suggests the flag that was meant.
func flagError(cmd *cobra.Command, err error) error {
	if args := cmd.Flags().Args(); len(args) > 0 && cmd.HasSubCommands() { // the flag is for a command that was mistyped
		if wrong := cmd.ValidateArgs(args); wrong != nil {
			return wrong
		}
	}
	name, unknown := strings.CutPrefix(err.Error(), "unknown flag: ")
	if !unknown {
		return err
	}
	if name == "--workers" && cmd.Flag("count") != nil { // as weir.toml and Go call it
		return fmt.Errorf("%w\nDid you mean %q?", err, "--count")
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return fmt.Errorf("%w%s", err, guessLine(name, names))
}
