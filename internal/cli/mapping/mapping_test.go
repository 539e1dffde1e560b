package mapping

import (
	"io"
	"strings"
	"testing"

	"github.com/weirqueue/weir/internal/testing/testenv"
)

// commands gives each command as a line, with | between its arguments, or else the error.
func commands(m Mapper, command string, input io.Reader) string {
	m.Argv, m.MaxLine = strings.Split(command, "|"), 1<<16
	var lines []string
	for c, err := range m.Commands("in", input) {
		if err != nil {
			return err.Error()
		}
		lines = append(lines, strings.Join(c.Argv, "|"))
	}
	return strings.Join(lines, "\n")
}

type example struct{ command, input, want string }

func wantCommands(t *testing.T, m Mapper, examples []example) {
	t.Helper()
	for _, e := range examples {
		if got := commands(m, e.command, strings.NewReader(e.input)); got != e.want {
			t.Errorf("%s on %q gave %q, want %q", e.command, e.input, got, e.want)
		}
	}
}

func wantRefusals(t *testing.T, m Mapper, examples []example) {
	t.Helper()
	for _, e := range examples {
		if got := commands(m, e.command, strings.NewReader(e.input)); !strings.Contains(got, e.want) {
			t.Errorf("%s on %q gave %q, want an error with %q", e.command, e.input, got, e.want)
		}
	}
}

// The answers are those of GNU parallel 20221122.
func TestPlaceholdersActAsInGNUParallel(t *testing.T) {
	const all = "{.}|{/}|{//}|{/.}"
	wantCommands(t, Mapper{}, []example{
		{all, "a.tar.gz", "a.tar|a.tar.gz|.|a.tar"},
		{all, "d/a.b/c", "d/a.b/c|c|d/a.b|c"},
		{all, "d/.bashrc", "d/|.bashrc|d|"},
		{all, "a.", "a|a.|.|a"},
		{all, "a/", "a/||.|"},
		{all, "/", "/||/|"},
		{all, "/a", "/a|a|/|a"},
		{all, "a//b.c", "a//b|b.c|a|b"},
		{all, "..", ".|..|.|."},
		{all, "../x", "../x|x|..|x"},
		{all, "/a/b//", "/a/b//||/a|"},
		{"echo|{#}", "a\n\nb", "echo|1\necho|3"},
		{"mv|{}|{.}.txt", "{.}.md", "mv|{.}.md|{.}.txt"},
	})
}

func TestBracesThatBelongToTheCommandStay(t *testing.T) {
	for _, arg := range []string{`echo "${1}" ${1%.*} ${#} ${HOME}`, "{print}", "%{http_code}", `[0-9]{3}(ab){2}\d{4}x{1,2}`, `{"a":{"b":1}}`, "a{,.bak}"} {
		wantCommands(t, Mapper{}, []example{{arg, "x", arg + "|x"}})
	}
	wantCommands(t, Mapper{Placeholder: "@@"}, []example{{"jq|{.}|{}|a{2}|@@.@@", "x", "jq|{.}|{}|a{2}|x.x"}})
}

func TestOtherPlaceholdersOfGNUParallelAreRefused(t *testing.T) {
	for _, arg := range []string{"{%}", "out{1}.txt", "{2/.}", "{-1}", "{= s/a/b/ =}", "{..}", "{+.}", "{/..}", "{##}", "{0#}", ":::"} {
		if err := (&Mapper{Argv: []string{"echo", arg}}).Check(); err == nil {
			t.Errorf("%s is accepted", arg)
		}
	}
}

func TestLinesAsEditorsSaveThem(t *testing.T) {
	wantCommands(t, Mapper{}, []example{
		{"{}", "\ufeffa\r\n\r\n\ufeffb", "a\nb"},
		{"{}", "\xff\xfea\x00\r\x00\n\x00\xe9\x00", "a\né"},
		{"{}", "\ufeff\xff.txt", "\xff.txt"},
		{"{}", "", ""},
		{"{#}|{}", "a\rb\n \t\n c \n", "1|a\rb\n3| c "},
	})
	wantRefusals(t, Mapper{}, []example{{"{}", "a\rb\r", "line 1: the lines end with CR alone"}})
	wantCommands(t, Mapper{Null: true}, []example{{"{}", " \x00", " "}})
	wantCommands(t, Mapper{Null: true}, []example{{"{}", "\xff\xfe\x00a\nb\r\x00", "\xff\xfe\na\nb\r"}})
}

func TestASkippedLineTakesNoNumber(t *testing.T) {
	m := Mapper{Skip: func(text string) bool { return text == "store" || text == "b.db" }}
	wantCommands(t, m, []example{{"store|{#}|{}.db", "a\nstore\nb\nc", "store|1|a.db\nstore|2|c.db"}})
}

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	for _, input := range []string{
		"name,city\nZoë,\"Paris, TX\"\nAl,\n",
		"\ufeffname,city\r\nZoë,\"Paris, TX\"\r\n,\r\n\r\nAl,",
		"name,city\rZoë,\"Paris, TX\"\rAl,\r",
		";\nname;city\nZoë;Paris, TX\nAl;\n;\n",
		"sep=;\r\nname;city\r\nZoë;Paris, TX\r\nAl;\r\n",
		"name\tcity\nZoë\tParis, TX\nAl\t\n",
		"Name, City \nZoë, \"Paris, TX\"\nAl, \n",
		"\"name\",\"city\",,\n\"Zoë\",\"Paris, TX\",,\nAl,,,\n",
	} {
		wantCommands(t, Mapper{CSV: true}, []example{{"{#}|{name}:{city}", input, "1|Zoë:Paris, TX\n2|Al:"}})
	}
	const files = "id,file name\n7,\"d/a \"\"b\"\"\n.png\"\n"
	wantCommands(t, Mapper{CSV: true}, []example{
		{"{file name/.}|{1}|{-1//}", files, "a \"b\"\n|7|d"},
		{`{"id":{id}}|%{http_code}|${ID}|{ print }`, files, `{"id":7}|%{http_code}|${ID}|{ print }`},
		{"echo", "a,b\n1,2", "echo|1|2"},
		{"{a}", "", ""},
	})
}

func TestUnclearCSVIsRefusedByLine(t *testing.T) {
	wantRefusals(t, Mapper{CSV: true}, []example{
		{"{nmae}", "\nname,city\n", `line 2: {nmae} names no column of the header: did you mean "name"?`},
		{"{frist name}", "first name,city\n", `did you mean "first name"?`},
		{"{a}", "a,a\n", "write {1} or {2}"},
		{"{3}", "a,b\n", "no column {3}"},
		{"x{}", "a,b\n", "which column"},
		{"{a}", "a,b\n1,2\n1,2,3\n", "line 3: the header has 2 columns, and this row has 3"},
		{"{a}", "a,b\n1\n", "line 2: the header has 2 columns"},
		{"{a}", "a,b\n1,2\n\"3,4\n5,6\n", "line 3: extraneous or missing \""},
		{"{a}", "a\nZo\xeb\n", "line 2: the text is not UTF-8"},
	})
	endless := io.MultiReader(strings.NewReader("a\n\""), testenv.Endless("x\n"))
	if got := commands(Mapper{CSV: true}, "{a}", endless); !strings.Contains(got, "longer than") {
		t.Errorf("a quote that is never closed gave %q", got)
	}
}
