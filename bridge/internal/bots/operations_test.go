package bots

import (
	"testing"

	"codex-grok-mcp/bridge/internal/wire"
)

func TestUnclassifiedOperationIsAWriteThatNeedsControl(t *testing.T) {
	var forgotten operation
	if !IsWrite("a_later_operation") || lookUp("a_later_operation").access != forgotten.access {
		t.Error("an operation outside the table counts as a read")
	}
	for _, r := range []Restrictions{{}, {ReadOnly: true, AllowControl: true}} {
		if err := r.permit(forgotten.access, ""); !wire.HasCode(err, wire.CodeNotPermitted) {
			t.Errorf("under %+v it gives %v", r, err)
		}
	}
	if err := (Restrictions{AllowControl: true}).permit(forgotten.access, ""); err != nil {
		t.Errorf("under --allow-control it gives %v", err)
	}
}

func TestOperationsAreDeclaredOnceAndClassified(t *testing.T) {
	writes := map[string]bool{wire.OpSend: true, wire.OpAsk: true, wire.OpAnswer: true, wire.OpInterrupt: true}
	seen := map[string]bool{}
	for _, op := range operations() {
		if seen[op.name] || IsWrite(op.name) != writes[op.name] || op.newArgs() == nil {
			t.Errorf("%s: declared before %t, write %t", op.name, seen[op.name], IsWrite(op.name))
		}
		seen[op.name] = true
	}
}
