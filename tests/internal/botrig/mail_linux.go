package botrig

import (
	"path/filepath"
)

func (m MailRig) InboxData(name string) string {
	return filepath.Join(filepath.Dir(m.InboxPath()), "codex-grok-inbox-data", name)
}
