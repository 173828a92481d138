package grokcli

import (
	"encoding/json"

	"codex-grok-mcp/ask/internal/model"
)

// promptFileName chooses the prompt's form: the CLI reads a file as a list of
// blocks if its name ends in .json, and only a block can hold an image.
func promptFileName(images []model.Image) string {
	if len(images) > 0 {
		return "prompt.json"
	}
	return "prompt.txt"
}

// promptFileContent takes text that has been defused, since the CLI acts on a
// block of text just as it does on a plain prompt.
func promptFileContent(text string, images []model.Image) string {
	if len(images) == 0 {
		return text
	}
	blocks := []map[string]any{{"type": "text", "text": text}}
	for _, image := range images {
		blocks = append(blocks, map[string]any{"type": "image", "mimeType": image.Type, "data": image.Data})
	}
	data, _ := json.Marshal(blocks) // only strings, and bytes, which become base64
	return string(data)
}
