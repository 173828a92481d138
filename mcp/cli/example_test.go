package cli_test

import (
	"fmt"
	"os"

	"codex-grok-mcp/mcp/cli"
)

// useScratchHome points the program at an empty home, until cleanUp is called.
func useScratchHome() (cleanUp func()) {
	home, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	saved := map[string]string{}
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		saved[name] = os.Getenv(name)
		os.Setenv(name, home)
	}
	return func() {
		for name, value := range saved {
			os.Setenv(name, value)
		}
		os.RemoveAll(home)
	}
}

// A program passes os.Args[1:] to Main, and the result to os.Exit.
func ExampleMain() {
	cleanUp := useScratchHome()
	defer cleanUp()

	status := cli.Main([]string{"config", "set", "profile", "deep"})
	fmt.Println("exit status", status)
	// Output:
	// profile = deep
	// exit status 0
}

// Errors go to stderr, so stdout holds only results. The exit status tells a command
// that failed from one that was mistyped.
func ExampleMain_exitStatus() {
	cleanUp := useScratchHome()
	defer cleanUp()

	fmt.Println("no such job:", cli.Main([]string{"jobs", "last"}))
	fmt.Println("no such flag:", cli.Main([]string{"jobs", "--newest"}))
	// Output:
	// no such job: 1
	// no such flag: 2
}
