// Command weir is a durable task queue that protects the services its tasks call.
package main

import (
	"os"

	"github.com/weirqueue/weir/internal/cli"
)

func main() { os.Exit(cli.Main()) }
