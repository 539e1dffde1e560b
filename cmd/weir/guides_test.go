//go:build unix

package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirqueue/weir/internal/testing/testenv"
)

const guides = "../../docs/guides/"

// guideSite has the settings that a guide shows, and needs the tool that it uses.
func guideSite(t *testing.T, page testenv.Page, tool string, env ...string) *site {
	if _, err := exec.LookPath(tool); err != nil {
		testenv.Missing(t, tool, "install it")
	}
	s := newSite(t, sqlite)
	s.env = append([]string{"WEIR_DB=" + s.db}, env...)
	testenv.Check(t, os.WriteFile(filepath.Join(s.dir, "weir.toml"), []byte(strings.Join(page.Blocks("toml"), "")), 0o600))
	return s
}

func TestTheLanguageModelGuideSendsEachPromptOnce(t *testing.T) {
	t.Parallel()
	var calls, answers atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		testenv.Mentions(t, r.Header.Get("Authorization")+string(body), "Bearer the-key", "Summarize: The")
		if calls.Add(1) == 2 {
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		answers.Add(1)
		fmt.Fprint(w, `{"choices": [{"message": {"content": "Short."}}]}`)
	}))
	defer provider.Close()
	page := testenv.ReadPage(t, guides+"language-models.md", "https://llm.example.com", provider.URL)
	s := guideSite(t, page, "jq", "LLM_KEY=the-key")
	testenv.Check(t, os.WriteFile(filepath.Join(s.dir, "texts.jsonl"), []byte(page.Blocks("jsonl")[0]), 0o600))
	testenv.Follow(t, s.dir, s.env, page.Blocks("console")...)
	s.start("run", "tasks.jsonl").exits(0)
	testenv.Equal(t, "answers paid for", answers.Load(), 2)
}

func TestTheWebhookGuideSendsASignedEvent(t *testing.T) {
	t.Parallel()
	secret := []byte("thirty-two bytes of shared noise")
	var verified atomic.Int64
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, secret)
		fmt.Fprintf(mac, "%s.%s.%s", r.Header.Get("Webhook-Id"), r.Header.Get("Webhook-Timestamp"), body)
		if r.Header.Get("Webhook-Signature") == "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			verified.Add(1)
		}
	}))
	defer receiver.Close()
	page := testenv.ReadPage(t, guides+"webhooks.md", "https://hooks.acme.example", receiver.URL, "hooks.acme.example", receiver.Listener.Addr().String())
	s := guideSite(t, page, "curl", "WEIR_TOKEN=the-token", "ACME_SECRET=whsec_"+base64.StdEncoding.EncodeToString(secret))

	s.startProgram("", "sh", "-c", "exec weir serve --count 64 --allow-private 127.0.0.1 --listen 127.0.0.1:0 >serve.log 2>&1")
	var address string
	s.await("the server listens", func() bool {
		address = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(strings.Join(s.words("serve.log"), " "))
		return address != ""
	})
	s.startProgram("", "curl", "-fsS", "--retry", "30", "http://"+address+"/readyz").exits(0)
	testenv.Follow(t, s.dir, s.env, strings.ReplaceAll(page.Blocks("console")[0], "127.0.0.1:7411", address))
	testenv.Equal(t, "events with a good signature", verified.Load(), 1)
}

func TestTheExampleOfACursorRetriesThePageThatFailed(t *testing.T) {
	t.Parallel()
	page := testenv.ReadPage(t, "../../docs/steps.md", " 500)", " 3)")
	s := guideSite(t, page, "seq")
	failsOnce := "#!/bin/sh\necho $1 >> pages\n[ $1 != 2 ] || ! mkdir failed\n"
	testenv.Check(t, os.WriteFile(filepath.Join(s.dir, "import-page.sh"), []byte(failsOnce), 0o700))
	s.start("add", "--", "sh", "-c", page.Blocks("sh")[1]).exits(0)
	s.start("run-workers").exits(0)
	s.wantWords("pages", "1 2 2 3")
}

func TestTheGuidesNameOnlyRealCommandsAndFlags(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(guides + "*.md")
	testenv.Check(t, err)
	command := regexp.MustCompile("(?m)(?:^ *|`|[$|] )weir ((?:schedule )?[a-z][a-z-]+)([^`|\n]*)")
	flag := regexp.MustCompile(` (--?[a-z][a-z-]*)`)
	s, helps := newSite(t, sqlite), map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../docs/deployment.md") {
		for _, found := range command.FindAllStringSubmatch(string(testenv.ReadPage(t, path)), -1) {
			name := found[1]
			if helps[name] == "" {
				helps[name] = s.start(append(strings.Fields(name), "--help")...).exits(0)
				testenv.Mentions(t, helps[name], "weir "+name)
			}
			own, _, _ := strings.Cut(found[2], " -- ")
			for _, f := range flag.FindAllStringSubmatch(own, -1) {
				if !regexp.MustCompile(" " + f[1] + `[ ,\n]`).MatchString(helps[name]) {
					t.Errorf("%s: weir %s has no flag %s", path, name, f[1])
				}
			}
		}
	}
	if len(helps) == 0 {
		t.Error("the guides have no commands")
	}
}
