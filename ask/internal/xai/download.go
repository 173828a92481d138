package xai

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

const maxRedirects = 5

// download fetches a result from an address that the service gave. That may be
// any host, so no request carries the key. The address may be signed, so no
// message quotes it.
func (b *Backend) download(
	ctx context.Context, address string, limit int64,
) ([]byte, *model.Error) {
	api, _ := url.Parse(b.base) // Open has checked it
	target, err := url.Parse(address)
	for range 1 + maxRedirects {
		if err != nil || !mayDownload(api, target) {
			return nil, downloadFailed("its address is not one that we fetch from, which is HTTPS on another machine")
		}
		req := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}
		resp, failure := b.sender.Send(req.WithContext(ctx))
		if failure != nil {
			return nil, downloadBroken(ctx)
		} else if resp.StatusCode/100 != 3 {
			return readDownload(ctx, resp, limit)
		}
		resp.Body.Close()
		target, err = resp.Location()
	}
	return nil, downloadFailed("it was redirected too often")
}

// mayDownload reports whether target may be fetched. It must be https, or on loopback
// if the API is on loopback too, so that a remote service cannot name a local address.
func mayDownload(api, target *url.URL) bool {
	switch {
	case target.Hostname() == "" || target.User != nil:
		return false
	case isLoopback(target):
		return isLoopback(api) && (target.Scheme == "http" || target.Scheme == "https")
	}
	return target.Scheme == "https"
}

func isLoopback(u *url.URL) bool {
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")
}

func readDownload(ctx context.Context, resp *http.Response, limit int64) ([]byte, *model.Error) {
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, downloadFailed(fmt.Sprintf(
			"its host answered HTTP %d, so the address may have expired",
			resp.StatusCode))
	} else if resp.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	switch {
	case err != nil:
		return nil, downloadBroken(ctx)
	case int64(len(data)) > limit:
		return nil, tooLarge(limit)
	case len(data) == 0 || strings.HasPrefix(http.DetectContentType(data), "text/html"):
		return nil, downloadFailed("its host sent nothing, or a web page")
	}
	return data, nil
}

func downloadFailed(why string) *model.Error {
	return model.FailSpent(model.CodeDownloadFailed,
		"The result was not downloaded: "+why+". Check the network and any proxy.")
}

func downloadBroken(ctx context.Context) *model.Error {
	if ctx.Err() != nil {
		return model.Interrupted(ctx)
	}
	return downloadFailed("its host is unreachable or not trusted, or the connection broke off")
}

func tooLarge(limit int64) *model.Error {
	return model.FailSpent(model.CodeOutputLimit, fmt.Sprintf(
		"The result is over the limit of %d MiB. Ask for a smaller one.", limit>>20))
}
