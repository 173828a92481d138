package ledger

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
)

// RecordOnce is Record for a call that a process may see again after a kill. It
// adds nothing if the ledger has a call of that name, of which it stores only a
// hash. The caller must keep two processes from recording one name at once.
func RecordOnce(stateDir, name string, call Call) error {
	hash := sha256.Sum256([]byte(name))
	call.Key = binary.BigEndian.Uint64(hash[:])
	file, err := open(stateDir, os.O_RDONLY)
	if os.IsNotExist(err) {
		return Record(stateDir, call)
	} else if err != nil {
		return err
	}
	defer file.Close()
	field, found := fmt.Appendf(nil, `"key":%d`, call.Key), false
	err = eachLine(file, func(line []byte) {
		found = found || bytes.Contains(line, field) && json.Valid(line) // a torn line counts for nothing
	})
	if err != nil || found {
		return err
	}
	return Record(stateDir, call)
}
