package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/cli/term"
)

func (a *app) settingsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "settings",
		Short: "Show the shared settings in force, and where each comes from",
		Long: `Show the shared settings in force, and where each comes from.

A process stores the shared settings of its weir.toml or its Go options when it starts to run or add tasks. Every process then obeys them. Where two sources disagree, the safer value is in force. An override from weir set wins over them all. A setting that is not listed has its default.`,
		Example: `weir settings
weir settings forget /srv/old-release/weir.toml`,
		Args: noArguments,
		RunE: a.withQueue(func(ctx context.Context, q *queue, _ []string) error {
			all, err := q.Settings(ctx)
			if err != nil {
				return err
			}
			return a.print(all, func() { printSettings(a.out, all, q.store.Now()) })
		}),
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "forget SOURCE",
		Short:   "Remove all that a program or a settings file has declared",
		Long:    "Remove all that a program or a settings file has declared, including its schedules. Use it for a source that will not be started again: its next start would declare everything again.",
		Example: "weir settings forget /srv/old-release/weir.toml",
		Args:    needs("the name of a source", 1, 1),
		RunE: a.withQueue(func(ctx context.Context, q *queue, args []string) error {
			if err := q.ForgetSettings(ctx, args[0]); err != nil {
				return err
			}
			return a.print(map[string]string{"forgotten": args[0]}, func() { a.out.Printf("Forgot the settings of %s.", args[0]) })
		}),
	})
	return cmd
}

func printSettings(p *term.Printer, all []weir.Setting, now time.Time) {
	if len(all) == 0 {
		p.Print("No shared setting is stored, so the defaults are in force.")
		return
	}
	printOverrides(p, all, now)
	var sources []string
	bySource := map[string]*term.Table{}
	row := func(key string, v weir.SettingValue, note term.Text) {
		if bySource[v.Source] == nil {
			sources, bySource[v.Source] = append(sources, v.Source), &term.Table{Indent: "  "}
		}
		bySource[v.Source].Row(term.Plain(key), term.Plain(v.Value)+note)
	}
	for _, s := range all {
		if len(s.Overrides) == 0 {
			row(s.Key, s.SettingValue, "")
		}
		for _, v := range s.Overruled {
			row(s.Key, v, term.Yellow.On(term.Sprintf(" (overruled: %s is in force)", s.Value)))
		}
	}
	for _, source := range sources {
		p.Heading(term.Plain(source))
		p.Table(bySource[source])
	}
}

func printOverrides(p *term.Printer, all []weir.Setting, now time.Time) {
	overridden := slices.DeleteFunc(slices.Clone(all), func(s weir.Setting) bool { return len(s.Overrides) == 0 })
	if len(overridden) > 0 {
		p.Heading("Overrides")
	}
	for _, s := range overridden {
		p.Hanging("  ", term.Sprintf("%s  %s", s.Key, s.Value)+textIf(s.Ignored != "", term.Red.On(term.Sprintf(" (ignored: %s)", s.Ignored))))
		for _, o := range s.Overrides {
			p.Hanging(term.Dim.On("  └ "), textIf(o.Key != s.Key, term.Sprintf("%s = %s, ", o.Key, o.Value))+
				term.Sprintf("set by %s %s ago, %s", o.Author, rough(now.Sub(o.SetAt)), expiryText(&o, now))+textIf(o.Reason != "", term.Sprintf(": %s", o.Reason)))
		}
	}
}
