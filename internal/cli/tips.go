package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirqueue/weir/internal/cli/term"
	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/suggest"
)

// A tip is a command that the user may want to type next.
type tip struct {
	why  term.Text
	args []string
}

// withID gives a command an id and any further arguments, even ones that look like flags.
func withID(command string, args ...string) []string {
	flaglike := slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	return slices.Concat([]string{command}, listIf(flaglike, "--"), args)
}

// commandLine writes a weir command for this store and these settings, ready to paste.
func (a *app) commandLine(args ...string) term.Text {
	var global []string
	if l, err := a.location(); err == nil && a.db != "" {
		global = append(global, "--db", l.shown)
	}
	if a.config != "" {
		global = append(global, "--config", a.config)
	}
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	return term.Command(slices.Concat([]string{"weir"}, args[:end], global, args[end:])...)
}

// printTips prints each command whole, with its reason as a comment beside it or, if one is long, above.
func (a *app) printTips(p *term.Printer, tips []tip) {
	if len(tips) == 0 {
		return
	}
	p.Heading("Next")
	commands := lists.Map(tips, func(t tip) term.Text { return "  " + term.Cyan.On(a.commandLine(t.args...)) })
	comments := lists.Map(tips, func(t tip) term.Text { return term.Dim.On("  # " + t.why) })
	column := slices.Max(lists.Map(commands, term.Text.Width))
	beside := column+slices.Max(lists.Map(comments, term.Text.Width)) <= p.Width()
	for i, command := range commands {
		if beside {
			p.Print(command + term.Text(" ").Repeat(column-command.Width()) + comments[i])
		} else {
			p.Print(comments[i], command)
		}
	}
}

// didYouMean is a question about the candidate that word most likely means, or is empty.
func didYouMean(word string, candidates []string) string {
	best := suggest.Closest(word, candidates)
	if best == "" || best == word {
		return ""
	}
	return fmt.Sprintf("Did you mean %q?", best)
}

// guessLine is [didYouMean] on a new line, for the end of an error.
func guessLine(word string, candidates []string) string {
	return strings.TrimSuffix("\n"+didYouMean(word, candidates), "\n")
}

// similarFile is [guessLine] for a missing path, among the files beside it.
func similarFile(path string) string {
	dir, name := filepath.Split(path)
	return guessLine(name, filesIn(dir))
}

// filesIn lists what it can of a folder.
func filesIn(dir string) []string {
	entries, _ := os.ReadDir(filepath.Clean(dir))
	return lists.Map(entries, os.DirEntry.Name)
}
