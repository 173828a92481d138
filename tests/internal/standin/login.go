package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// APIKey is the only API key that the server accepts.
const APIKey = "xai-stand-in-key"

// TeamID is the team that the key belongs to.
const TeamID = "7ea41d00-0000-4000-8000-5ec2e7000001"

const clientID = "stand-in-client"

// CLIEnv returns the variables that point a Grok CLI at the server.
func (s *Server) CLIEnv() []string {
	return []string{
		"GROK_XAI_API_BASE_URL=" + s.URL + "/v1",
		"GROK_CLI_CHAT_PROXY_BASE_URL=" + s.URL + "/v1",
		"GROK_OAUTH2_ISSUER=" + s.URL,
		"GROK_OAUTH2_CLIENT_ID=" + clientID,
	}
}

// Login returns the content of an auth.json that holds the current tokens.
func (s *Server) Login(expires time.Time) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	login, _ := json.Marshal(object{s.URL + "::" + clientID: object{
		"auth_mode": "oidc", "oidc_issuer": s.URL, "oidc_client_id": clientID,
		"user_id": "stand-in-user", "email": "user@example.invalid",
		"key": accessToken(s.generation), "refresh_token": refreshToken(s.generation),
		"create_time": expires.Add(-time.Hour).UTC().Format(time.RFC3339),
		"expires_at":  expires.UTC().Format(time.RFC3339),
	}})
	return login
}

// RefreshToken returns the one refresh token that is valid now.
func (s *Server) RefreshToken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return refreshToken(s.generation)
}

// Refreshes counts the refreshes granted, and those refused for a spent token.
func (s *Server) Refreshes() (granted, refused int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.generation, s.reuses
}

func accessToken(generation int) string  { return fmt.Sprint("stand-in-access-", generation) }
func refreshToken(generation int) string { return fmt.Sprint("stand-in-refresh-", generation) }

func (s *Server) authorized(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		s.mu.Lock()
		valid := token == APIKey || token == accessToken(s.generation)
		s.mu.Unlock()
		if !valid {
			writeError(w, http.StatusUnauthorized, "invalid credentials")
			return
		}
		next(w, r)
	}
}

func serveKeyStatus(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{
		"name": "stand-in", "api_key_blocked": false, "api_key_disabled": false, "team_blocked": false,
		"redacted_api_key": "xai-..." + APIKey[len(APIKey)-4:], "team_id": TeamID,
		"acls": []string{"api-key:model:*", "api-key:endpoint:*"},
	})
}

func (s *Server) serveDiscovery(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, object{
		"issuer":                 s.URL,
		"authorization_endpoint": s.URL + "/oauth2/authorize",
		"token_endpoint":         s.URL + "/oauth2/token",
	})
}

// serveRefresh honours each refresh token once.
func (s *Server) serveRefresh(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.PostFormValue("refresh_token") != refreshToken(s.generation) {
		s.reuses++
		writeJSON(w, http.StatusBadRequest, object{"error": "invalid_grant"})
		return
	}
	s.generation++
	writeJSON(w, http.StatusOK, object{
		"access_token": accessToken(s.generation), "refresh_token": refreshToken(s.generation),
		"token_type": "Bearer", "expires_in": 3600,
	})
}
