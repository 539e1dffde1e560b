package cli

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/config"
	"github.com/weirqueue/weir/internal/duration"
	"github.com/weirqueue/weir/internal/filter"
	"github.com/weirqueue/weir/internal/suggest"
)

// complete offers fixed words for a flag.
func complete(cmd *cobra.Command, flag string, words ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)) // fails only for an unknown flag
}

// A funcFlag is a flag that is read by a function. The help shows kind as the name of its value.
type funcFlag struct {
	kind string
	set  func(text string) error
}

func (f funcFlag) String() string        { return "" }
func (f funcFlag) Type() string          { return f.kind }
func (f funcFlag) Set(text string) error { return f.set(text) }

// crashPolicyFlag adds --crash-policy.
func crashPolicyFlag(cmd *cobra.Command, policy *string, choices ...string) {
	cmd.Flags().Var(funcFlag{"policy", func(text string) error {
		if !slices.Contains(choices, text) {
			return errors.New(suggest.Hint(text, choices))
		}
		*policy = text
		return nil
	}}, "crash-policy", "what to do with a dead worker's tasks: "+strings.Join(choices, ", ")+" (default the stored policy, or requeue)")
	complete(cmd, "crash-policy", choices...)
}

// statesFlag reads states, with commas between them.
func statesFlag(states *[]weir.State) funcFlag {
	return funcFlag{"states", func(text string) error {
		more, err := filter.ParseStates(text)
		*states = append(*states, more...)
		return err
	}}
}

// timeFlag reads an RFC 3339 time.
func timeFlag(at *time.Time) funcFlag {
	return funcFlag{"time", func(text string) error {
		if at.UnmarshalText([]byte(text)) != nil {
			return fmt.Errorf("write it like %s", time.Now().Format(time.RFC3339))
		}
		return nil
	}}
}

const allowZero, refuseZero = true, false

// millisFlag reads a duration into milliseconds, rounded up. Refuse zero where it would mean "not set".
func millisFlag(ms *int64, zeroOK bool) funcFlag {
	return funcFlag{"duration", func(text string) error {
		d, err := duration.Parse(text)
		if err == nil && d == 0 && !zeroOK {
			return errors.New("it must be more than zero")
		}
		*ms = duration.ToMillis(d)
		return err
	}}
}

// optionalFlag reads a number that stays nil unless it is given, so that settings can supply it.
func optionalFlag(to **int) funcFlag {
	return funcFlag{"n", func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil {
			return errors.New("it must be a whole number")
		}
		*to = &n
		return nil
	}}
}

// refuseEmpty refuses flags that are given no text, as by a shell variable that is not set.
func refuseEmpty(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		list, repeatable := f.Value.(pflag.SliceValue)
		if f.Value.Type() == "string" && f.Value.String() == "" || repeatable && slices.Contains(list.GetSlice(), "") {
			err = fmt.Errorf("--%s is empty", f.Name)
		}
	})
	return err
}

// rangesFlag reads addresses and ranges of them, with commas between them.
func rangesFlag(ranges *[]netip.Prefix) funcFlag {
	return funcFlag{"range", func(text string) error {
		for one := range strings.SplitSeq(text, ",") {
			var r config.Range
			if err := r.UnmarshalText([]byte(one)); err != nil {
				return err
			}
			*ranges = append(*ranges, r.Prefix)
		}
		return nil
	}}
}
