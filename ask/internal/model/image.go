package model

import (
	"bytes"
	"errors"
	"fmt"
	"image/jpeg"
	"image/png"
)

// An Image is a picture that goes with a prompt.
type Image struct {
	Type string // image/png or image/jpeg
	Data []byte
}

// Limits on an image, in pixels.
const (
	// The Grok CLI drops a smaller image, and reports success.
	minImageSide, minImageArea = 8, 512
	// maxImageArea bounds the memory that decoding takes.
	maxImageArea = 64_000_000
)

// NewImage checks that data is a PNG or JPEG image that Grok can use. It decodes the
// whole image, because the Grok CLI silently drops one that it cannot read. The error
// completes a sentence whose subject is the file, as in "is damaged".
func NewImage(data []byte) (Image, error) {
	mediaType, decodeHeader, decode := "image/png", png.DecodeConfig, png.Decode
	if bytes.HasPrefix(data, []byte("\xff\xd8\xff")) {
		mediaType, decodeHeader, decode = "image/jpeg", jpeg.DecodeConfig, jpeg.Decode
	} else if !bytes.HasPrefix(data, []byte("\x89PNG\r\n\x1a\n")) {
		return Image{}, errors.New("is neither a PNG nor a JPEG image")
	}
	header, err := decodeHeader(bytes.NewReader(data))
	switch width, height := int64(header.Width), int64(header.Height); {
	case err != nil:
	case min(width, height) < minImageSide || width*height < minImageArea:
		return Image{}, fmt.Errorf("is %d by %d pixels, and Grok needs %d a side and %d in all",
			width, height, minImageSide, minImageArea)
	case width*height > maxImageArea:
		return Image{}, fmt.Errorf("is %d by %d pixels, over the limit of 64 million",
			width, height)
	default:
		_, err = decode(bytes.NewReader(data))
	}
	if err != nil {
		return Image{}, errors.New("is damaged, or in a rare variant of its format")
	}
	return Image{mediaType, data}, nil
}
