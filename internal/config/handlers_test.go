//go:build unix

package config

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/weirtest"
)

func TestMappedTypesRun(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.URL.Path, " ", string(body), " ", r.Header["A"], r.Header["B"], r.Header["C"])
	}))
	defer server.Close()
	t.Setenv("MOCK", server.URL)
	t.Setenv("WORD", "$x")
	f := mustLoadText(t, `[types.script]
command = 'echo $(ls) $(cat) "$A"'
env.A = "${WORD} $${WORD} $WORD"
[types.argv]
command = ["echo", "${WORD}"]
[types.hook]
url = "${MOCK}/hook"
dependency = "own"
headers.a = "${WORD}"
[dependencies.own]
headers = {A = "1", B = "2"}
[dependencies.other]
headers.C = "3"`)
	handlers, err := f.Handlers(HandlerSettings{})
	if err != nil {
		t.Fatal(err)
	}
	q := weirtest.New(t, f.Options()...)
	for name, want := range map[string]string{
		"script": `"weir.toml 7 $x ${WORD} $WORD\n"`, "argv": `"${WORD}\n"`, "hook": `"/hook 7 [$x] [2] []"`,
	} {
		q.Handle(name, handlers[name])
		if got := weirtest.Run(q, weir.Define[int](name), 7, weir.Uses("other")); !strings.Contains(string(got.Result), want) {
			t.Errorf("%s: result %s, error %q, want %s", name, got.Result, got.Error, want)
		}
	}
}

func TestSecretsAreCheckedOnlyForHandlers(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("BAD", "hunter2!\n")
	for text, want := range map[string]string{
		"[types.a]\ncommand = 'a'\nenv.K = '${NO_SUCH}'":        "line 3: types.a.env.K: the environment variable NO_SUCH is not set",
		"[types.a]\nurl = 'http://a'\nheaders.K = '${A:-b}'":    "write a variable as ${NAME}",
		"[types.a]\nurl = 'http://a'\nheaders.K = '${BAD}'":     "line 3: types.a.headers: has a line break",
		"[types.a]\nurl = '${BAD}'\ndependency = 'a'":           "line 2: types.a.url: must be an http://",
		"[dependencies.a]\nsigningSecret = '${EMPTY}'":          "is empty",
		"[dependencies.a]\ntenantSigningSecrets.b = '${EMPTY}'": `for "b" is empty`,
		"[dependencies.a]\nsigningSecret = '${BAD}'":            "line 2: dependencies.a.signingSecret: must be",
	} {
		_, err := mustLoadText(t, text).Handlers(HandlerSettings{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\n got %v\nwant %s", text, err, want)
		}
	}
}
