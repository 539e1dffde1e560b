package dashboard

import (
	"embed"
	"fmt"
	"hash/fnv"
	"net/http"
)

//go:embed static templates
var files embed.FS

// assetTypes has the media type of each static file. The system's own table can be wrong.
var assetTypes = map[string]string{
	"app.css": "text/css; charset=utf-8", "icon.svg": "image/svg+xml",
	"app.js": javaScript, "morph.js": javaScript, "live.js": javaScript, "actions.js": javaScript,
}

const javaScript = "text/javascript; charset=utf-8"

// assetLink holds a digest of the file, so browsers keep it until it changes.
func assetLink(name string) (string, error) {
	data, err := files.ReadFile("static/" + name)
	return to(name, "v", digest(string(data))), err
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", assetTypes[r.URL.Path[1:]])
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeFileFS(w, r, files, "static"+r.URL.Path)
}

// digest turns any text into an identifier for HTML.
func digest(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	return fmt.Sprintf("k%x", h.Sum64())
}
