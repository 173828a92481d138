package main

import (
	"encoding/json"
	"strings"
)

// userContent reads a prompt file as the real CLI does: as blocks of text and
// images if its name ends in .json, and otherwise as text.
func userContent(name string, prompt []byte) (any, error) {
	if !strings.HasSuffix(name, ".json") {
		return string(prompt), nil
	}
	var blocks []struct{ Type, Text, MimeType, Data string }
	err := json.Unmarshal(prompt, &blocks)
	var parts []object
	for _, block := range blocks {
		part := object{"type": "input_text", "text": block.Text}
		if block.Type == "image" {
			part = object{"type": "input_image", "detail": "auto", "image_url": "data:" + block.MimeType + ";base64," + block.Data}
		}
		parts = append(parts, part)
	}
	return parts, err
}
