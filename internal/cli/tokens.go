package cli

import (
	"errors"
	"os"

	"github.com/weirqueue/weir/httpapi"
	"github.com/weirqueue/weir/internal/server"
)

var tokenVariables = []struct {
	name   string
	access httpapi.Access
}{
	{"WEIR_TOKEN", httpapi.Full}, {"WEIR_READ_TOKEN", httpapi.Read}, {"WEIR_ENQUEUE_TOKEN", httpapi.Enqueue}, {"WEIR_WORK_TOKEN", httpapi.Work},
}

// takeTokens reads the tokens from the environment, and removes them from it so that no command inherits them.
func takeTokens() (*server.Tokens, error) {
	tokens := &server.Tokens{}
	for _, v := range tokenVariables {
		if err := tokens.Add(os.Getenv(v.name), v.access); err != nil {
			return nil, usagef("%s: %w", v.name, err)
		}
		if path := os.Getenv(v.name + "_FILE"); path != "" {
			if err := tokens.AddFile(path, v.access); err != nil {
				return nil, usagef("%s_FILE: %w", v.name, err)
			}
		}
		if err := errors.Join(os.Unsetenv(v.name), os.Unsetenv(v.name+"_FILE")); err != nil {
			return nil, err
		}
	}
	return tokens, nil
}
