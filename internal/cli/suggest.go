package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirqueue/weir/internal/lists"
	"github.com/weirqueue/weir/internal/suggest"
)

// didYouMean asks about the candidate that word is likely a slip for, if there is one.
func didYouMean(word string, candidates []string) string {
	best := suggest.Closest(word, candidates)
	if best == "" || best == word {
		return ""
	}
	return fmt.Sprintf("Did you mean %q?", best)
}

// similarFile is a line that suggests a file beside a path that is missing, or nothing.
func similarFile(path string) string {
	dir, name := filepath.Split(path)
	return onNewLine(didYouMean(name, filesIn(dir)))
}

// filesIn lists what it can of a folder.
func filesIn(dir string) []string {
	entries, _ := os.ReadDir(filepath.Clean(dir))
	return lists.Map(entries, os.DirEntry.Name)
}

func onNewLine(sentence string) string {
	if sentence == "" {
		return ""
	}
	return "\n" + sentence
}
