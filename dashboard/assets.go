package dashboard

import (
	"embed"
	"fmt"
	"hash/fnv"
	"net/http"
)

//go:embed static templates
var files embed.FS

// An asset is a static file. Its address holds a digest, so browsers keep it until it changes.
type asset struct {
	contentType string
	data        []byte
	address     string
}

var assets = map[string]asset{
	"app.css":  newAsset("app.css", "text/css; charset=utf-8"),
	"app.js":   newAsset("app.js", "text/javascript; charset=utf-8"),
	"icon.svg": newAsset("icon.svg", "image/svg+xml"),
}

func newAsset(name, contentType string) asset {
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		panic(err) // it is embedded
	}
	return asset{contentType, data, to(name, "v", digest(string(data)))}
}

func (a asset) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", a.contentType)
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	_, _ = w.Write(a.data) // the browser has gone
}

// digest stands for any text where only an identifier may go.
func digest(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	return fmt.Sprintf("k%x", h.Sum64())
}
