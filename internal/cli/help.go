package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirqueue/weir/internal/cli/term"
)

// helpCommand replaces cobra's, which exits with 0 for a mistyped command.
func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Show how to use a command",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err == nil && topic.HasSubCommands() {
				err = noArguments(topic, rest)
			}
			if err != nil {
				return badInput(err)
			}
			return topic.Help()
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			topic, _, _ := cmd.Root().Find(args)
			return commandNames(topic), cobra.ShellCompDirectiveNoFileComp
		},
	}
}

func (a *app) help(cmd *cobra.Command, _ []string) {
	p := a.out
	p.Wrapped("", term.Lines(cmp.Or(strings.TrimSpace(cmd.Long), cmd.Short+".")))
	p.Heading("Usage")
	if cmd.HasParent() && cmd.Runnable() {
		name, operands, _ := strings.Cut(cmd.Use, " ")
		p.Print("  " + term.Join(" ", term.Plain(cmd.Parent().CommandPath()+" "+name), "[flags]", term.Plain(operands)))
	}
	if cmd.HasAvailableSubCommands() {
		p.Printf("  %s COMMAND [flags]", cmd.CommandPath())
	}
	if cmd.Example != "" {
		p.Heading("Examples")
		for line := range strings.Lines(cmd.Example) {
			line = strings.TrimSpace(line)
			style := term.Cyan
			if strings.HasPrefix(line, "#") {
				style = term.Dim
			}
			p.Print("  " + style.Of(line))
		}
	}
	for _, g := range cmd.Groups() {
		a.helpCommands(term.Plain(g.Title), cmd, g.ID)
	}
	a.helpCommands("Commands", cmd, "")
	a.helpFlags("Flags", cmd.LocalFlags())
	a.helpFlags("Flags of every command", cmd.InheritedFlags())
}

func (a *app) helpCommands(title term.Text, parent *cobra.Command, group string) {
	var entries []helpEntry
	for _, cmd := range parent.Commands() {
		if cmd.GroupID == group && cmd.IsAvailableCommand() {
			entries = append(entries, helpEntry{term.Sprintf("%-*s", cmd.NamePadding(), cmd.Name()), cmd.Short})
		}
	}
	a.helpList(title, entries)
}

func (a *app) helpFlags(title term.Text, flags *pflag.FlagSet) {
	var entries []helpEntry
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden || f.Name == "help" {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		short := "    "
		if f.Shorthand != "" {
			short = "-" + f.Shorthand + ", "
		}
		switch f.DefValue {
		case "", "0", "0s", "false", "[]":
		default:
			usage += " (default " + f.DefValue + ")"
		}
		entries = append(entries, helpEntry{term.Join(" ", term.Plain(short+"--"+f.Name), term.Dim.Of(strings.ToUpper(value))), usage})
	})
	a.helpList(title, entries)
}

type helpEntry struct {
	name    term.Text
	meaning string
}

func (a *app) helpList(title term.Text, entries []helpEntry) {
	if len(entries) > 0 {
		a.out.Heading(title)
	}
	width := 0
	for _, e := range entries {
		width = max(width, e.name.Width())
	}
	for _, e := range entries {
		a.out.Wrapped("  "+e.name+term.Text(" ").Repeat(width-e.name.Width()+2), term.Plain(e.meaning))
	}
}
