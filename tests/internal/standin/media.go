package standin

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"sync"
)

// What the media routes give unless they are told otherwise.
const (
	ImageFile = "\x89PNG\r\n\x1a\nan image"
	VideoFile = "\x00\x00\x00\x10ftypmp42\x00\x00\x00\x00a video"

	VideoPoll     = "/v1/videos/video-1" // the path of the one request id
	VideoDownload = "/files/video.mp4"   // needs no key
)

// mediaScript holds the replies to the polls that are still to come.
type mediaScript struct {
	mu    sync.Mutex
	polls []Reply
}

func (s *Server) routeMedia(mux *http.ServeMux) {
	for _, verb := range []string{"generations", "edits"} {
		mux.HandleFunc("POST /v1/images/"+verb, s.authorized(serveImage))
		mux.HandleFunc("POST /v1/videos/"+verb, s.authorized(serveVideoID))
	}
	mux.HandleFunc("GET "+VideoPoll, s.authorized(s.serveVideoPoll))
	mux.HandleFunc("GET "+VideoDownload, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, VideoFile) })
}

// ScriptVideo gives the replies in order, one for each poll, and then repeats the
// last. With none, the video is done.
func (s *Server) ScriptVideo(polls ...Reply) {
	s.media.mu.Lock()
	defer s.media.mu.Unlock()
	s.media.polls = polls
}

func serveImage(w http.ResponseWriter, _ *http.Request) {
	image := object{"b64_json": base64.StdEncoding.EncodeToString([]byte(ImageFile)), "mime_type": "image/png"}
	writeJSON(w, http.StatusOK, object{"data": []object{image}, "usage": object{"cost_in_usd_ticks": 400_000_000}})
}

func serveVideoID(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{"request_id": "video-1"})
}

func (s *Server) serveVideoPoll(w http.ResponseWriter, r *http.Request) {
	reply := VideoDone(s.URL + VideoDownload)
	s.media.mu.Lock()
	if polls := s.media.polls; len(polls) > 0 {
		reply, s.media.polls = polls[0], polls[min(1, len(polls)-1):]
	}
	s.media.mu.Unlock()
	if reply.Status == http.StatusAccepted && reply.Body == "" {
		w.WriteHeader(reply.Status)
		return
	}
	reply.write(r.Context(), w, requestOf(r))
}

func mediaReply(body object) Reply {
	data, _ := json.Marshal(body) // plain values
	return Reply{Body: string(data), Header: http.Header{"Content-Type": {"application/json"}}}
}

// ImageAt is an image that has to be downloaded.
func ImageAt(url string) Reply { return mediaReply(object{"data": []object{{"url": url}}}) }

// VideoAccepted is a 202 with no body.
func VideoAccepted() Reply { return Reply{Status: http.StatusAccepted} }

// VideoPending is a 200 for a video that is under way.
func VideoPending() Reply { return mediaReply(object{"status": "pending", "progress": 40}) }

// VideoDone is a finished video, which cost $0.64.
func VideoDone(url string) Reply { return finishedVideo(url, true) }

// VideoModerated is a finished video that must not be used.
func VideoModerated(url string) Reply { return finishedVideo(url, false) }

func finishedVideo(url string, passed bool) Reply {
	return mediaReply(object{
		"status": "done", "progress": 100, "model": "grok-imagine-video",
		"video": object{"url": url, "duration": 8, "respect_moderation": passed},
		"usage": object{"cost_in_usd_ticks": 6_400_000_000},
	})
}

// VideoFailed is a video that ended with one of xAI's error codes.
func VideoFailed(code, message string) Reply {
	return mediaReply(object{"status": "failed", "error": object{"code": code, "message": message}})
}

// VideoExpired is a video that xAI has dropped.
func VideoExpired() Reply { return mediaReply(object{"status": "expired"}) }
