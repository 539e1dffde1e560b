package server

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/pace"
)

// Tokens are the secrets that a server accepts. Add them all before it listens.
type Tokens struct {
	sources []tokenSource
	grants  atomic.Pointer[[]grant]
}

// A tokenSource is some tokens with the same access. Those of a file change with it.
type tokenSource struct {
	access httpapi.Access
	tokens []string
	file   string
}

// A grant is what a token allows. It holds digests, which can be compared in constant time.
type grant struct {
	bearer, cookie [sha256.Size]byte
	access         httpapi.Access
}

// Add lets each token in a list do what access says, besides what it already may.
// Commas or line ends separate the tokens.
func (t *Tokens) Add(list string, access httpapi.Access) error {
	return t.add(tokenSource{access: access, tokens: splitTokens(list)})
}

// AddFile is [Tokens.Add] for a list in a file. A running server follows changes to the file.
func (t *Tokens) AddFile(path string, access httpapi.Access) error {
	tokens, err := readTokens(path)
	if err != nil {
		return err
	}
	return t.add(tokenSource{access: access, tokens: tokens, file: path})
}

func (t *Tokens) add(source tokenSource) error {
	t.sources = append(t.sources, source)
	t.update()
	return source.check()
}

// lacksSecret reports whether a token is only a name, as "shop:$NEW" is when the variable is not set.
func lacksSecret(token string) bool { return strings.HasSuffix(token, ":") }

func (s *tokenSource) check() error {
	if i := slices.IndexFunc(s.tokens, lacksSecret); i >= 0 {
		return fmt.Errorf("token %d has no secret after its name and colon", i+1)
	}
	return nil
}

// Grant reports whether some token has, or may later have, all of access.
func (t *Tokens) Grant(access httpapi.Access) bool {
	return slices.ContainsFunc(t.sources, func(s tokenSource) bool {
		return s.access&access == access && (len(s.tokens) > 0 || s.file != "")
	})
}

func isLineEnd(r rune) bool { return r == '\n' || r == '\r' }

func splitTokens(list string) (tokens []string) {
	for token := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' || isLineEnd(r) }) {
		if token = strings.TrimSpace(token); token != "" {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// readTokens leaves out comments, or anyone who guessed their words could log in.
func readTokens(path string) (tokens []string, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if bytes.IndexByte(data, 0) >= 0 { // a NUL alone on a line would be a token that anyone can guess
		return nil, fmt.Errorf("%s has a NUL byte: save it as UTF-8", path)
	}
	for line := range strings.FieldsFuncSeq(string(data), isLineEnd) {
		line, _, _ = strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
		tokens = append(tokens, splitTokens(line)...)
	}
	return tokens, err
}

func (t *Tokens) update() {
	var all []grant
	for _, source := range t.sources {
		for _, token := range source.tokens {
			if !lacksSecret(token) {
				all = append(all, grant{sha256.Sum256([]byte(token)), sha256.Sum256([]byte(cookieOf(token))), source.access})
			}
		}
	}
	t.grants.Store(&all)
}

// followFiles reads the files again each second, until ctx ends. One that cannot be read keeps its tokens.
func (t *Tokens) followFiles(ctx context.Context, log *slog.Logger) {
	failing := map[string]bool{}
	for pace.Sleep(ctx, time.Second) == nil {
		for i := range t.sources {
			source := &t.sources[i]
			if source.file == "" {
				continue
			}
			tokens, err := readTokens(source.file)
			if err != nil && !failing[source.file] {
				log.WarnContext(ctx, "cannot read a file of tokens; its old tokens stay in force", "error", err)
			}
			failing[source.file] = err != nil
			if err == nil && !slices.Equal(tokens, source.tokens) {
				source.tokens = tokens
				t.update()
				log.InfoContext(ctx, "a file of tokens has changed", "file", source.file, "tokens", len(tokens))
				if err := source.check(); err != nil {
					log.WarnContext(ctx, "a token is ignored", "file", source.file, "error", err)
				}
			}
		}
	}
}

// cookieOf is what a browser keeps in place of a token. Browsers send a cookie to
// every port of its host, so it must not allow enqueuing or working.
func cookieOf(token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte("weir session"))
	return hex.EncodeToString(mac.Sum(nil))
}

// of returns the access that a secret gives as a token and as a cookie, in constant time.
func (t *Tokens) of(secret string) (asBearer, asCookie httpapi.Access) {
	digest, all := sha256.Sum256([]byte(secret)), *t.grants.Load()
	for i := range all {
		g := &all[i]
		asBearer |= g.access * httpapi.Access(subtle.ConstantTimeCompare(digest[:], g.bearer[:]))
		asCookie |= g.access * httpapi.Access(subtle.ConstantTimeCompare(digest[:], g.cookie[:]))
	}
	return asBearer, asCookie
}

func bearerOf(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// access is what the request's token allows or, without one, what its cookie does within limit.
func (t *Tokens) access(r *http.Request, limit httpapi.Access) (access httpapi.Access) {
	if token, ok := bearerOf(r); ok {
		access, _ = t.of(token)
	} else if cookie, err := r.Cookie(cookieName(r)); err == nil {
		_, access = t.of(cookie.Value)
		access &= limit
	}
	return access
}

func (t *Tokens) apiAccess(r *http.Request) httpapi.Access { return t.access(r, httpapi.Read) }

// producerOf stands for the owner of a request's token. The tokens "shop:A" and "shop:B" are both those of
// "shop", so it keeps its tasks when its token is replaced. A token without a colon is a producer of its own.
func producerOf(r *http.Request) string {
	token, _ := bearerOf(r)
	name, _, _ := strings.Cut(token, ":")
	digest := sha256.Sum256([]byte(name)) // it is stored, and may be a secret
	return hex.EncodeToString(digest[:8])
}

// cookieName tells apart the servers on one host, since cookies do not.
func cookieName(r *http.Request) string {
	digest := sha256.Sum256([]byte(r.Host))
	return "weir_" + hex.EncodeToString(digest[:4])
}
