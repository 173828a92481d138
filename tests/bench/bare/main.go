// Command bare is the baseline for start-up and memory: about the least that
// a Go program can do to answer tools/list while able to make an HTTPS request.
package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
)

func main() {
	// Never taken in a benchmark; it keeps the linker from dropping net/http.
	if len(os.Args) > 1 {
		fmt.Println(http.Get(os.Args[1]))
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var request struct{ ID json.RawMessage }
		if json.Unmarshal(lines.Bytes(), &request) == nil && request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":{"tools":[{"name":"bare"}]}}`+"\n", request.ID)
		}
	}
}
