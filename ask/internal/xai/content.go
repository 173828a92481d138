package xai

import (
	"encoding/base64"

	"codex-grok-mcp/ask/internal/model"
)

// userContent is the prompt alone, or a list of the prompt and its images.
func userContent(req model.Request) any {
	if len(req.Images) == 0 {
		return req.Prompt
	}
	parts := []map[string]string{{"type": "input_text", "text": req.Prompt}}
	for _, image := range req.Images {
		url := "data:" + image.Type + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		parts = append(parts, map[string]string{"type": "input_image", "image_url": url, "detail": "auto"})
	}
	return parts
}
