package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	shellBlock = regexp.MustCompile("(?ms)^ *```(?:sh|console)\n(.*?)^ *```$")
	// An invocation starts a line, follows a pipe or is substituted, and ends where the shell takes over.
	invocation = regexp.MustCompile(`(?m)(?:^ *(?:\$ )?(?:\w+=\S* )*|\| |&& |\$\(|go run \./cmd/)weir ((?:'[^']*'|"[^"]*"|[^\n|&;#<>)'"])*)`)
	shellWord  = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

// checkInvocations parses each use of weir in a script as the command would, and counts them.
func checkInvocations(t *testing.T, where, script string) int {
	found := invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1)
	for _, line := range found {
		words := shellWord.FindAllString(line[1], -1)
		for i, word := range words {
			words[i] = strings.Trim(word, `'"`)
		}
		if err := parseOnly(words); err != nil {
			t.Errorf("%s: weir %s: %v", where, line[1], err)
		}
	}
	return len(found)
}

func parseOnly(words []string) error {
	root := new(app).root()
	root.InitDefaultCompletionCmd()
	cmd, rest, err := root.Find(words)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestTheDocsAndTheHelpUseRealCommandsAndFlags(t *testing.T) {
	for _, wrong := range []string{"statsu", "schedule ad", "status --jsno", "inspect"} {
		if parseOnly(strings.Fields(wrong)) == nil {
			t.Errorf("weir %s passes", wrong)
		}
	}
	pages, _ := filepath.Glob("../../docs/*.md") // the pattern is well formed
	checked := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			checked += checkInvocations(t, page, block[1])
		}
	}
	if checked == 0 {
		t.Error("found no commands in the docs")
	}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		checkInvocations(t, "the help of "+cmd.CommandPath(), cmd.Example)
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(new(app).root())
}
