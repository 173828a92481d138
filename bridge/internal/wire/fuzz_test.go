package wire_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"codex-grok-mcp/bridge/internal/bots"
	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/verify"
	"codex-grok-mcp/bridge/internal/wire"
)

// jsonObject reads data without the package's help.
func jsonObject(data []byte) (fields map[string]any) {
	json.Unmarshal(data, &fields)
	return fields
}

// Hashes are defined on the spelling of ECMA-262's QuoteJSONString.
func FuzzMarshalSpellsAsJavaScript(f *testing.F) {
	for _, seed := range []string{"", "<a&b>/", "\b\t\n\f\r\x00\x1f\x7f\"", "\u2028\u2029", `\u2028`, "\\\u2028", `\\u2029\`, "é😀\uFFFD"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "")
		var want strings.Builder
		for _, r := range text {
			if i := strings.IndexRune("\b\t\n\f\r\"\\", r); i >= 0 {
				want.WriteString(`\` + `btnfr"\`[i:i+1])
			} else if r < ' ' {
				fmt.Fprintf(&want, `\u%04x`, r)
			} else {
				want.WriteRune(r)
			}
		}
		if got := string(plain.Marshal(text)); got != `"`+want.String()+`"` {
			t.Errorf("got %s, want %q in quotes", got, want.String())
		}
	})
}

// wantSoundArgs checks that args is what was given, key for key, and within the
// limits of docs/protocol.md.
func wantSoundArgs(t *testing.T, given map[string]any, args wire.Value) {
	kept := jsonObject(plain.Marshal(args))
	for key, value := range given {
		text, _ := value.(string)
		number, _ := value.(float64)
		ok := true
		switch key {
		case "bot_id":
			text = plain.Trim(text)
			value = text
			fallthrough
		case "question_id":
			ok = text != "" && utf8.RuneCountInString(text) <= 512 && !strings.Contains(text, "\x00")
		case "message", "answer":
			ok = plain.Trim(text) != "" && len(text) <= 65536 && !strings.Contains(text, "\x00")
		case "request_id": // it becomes a file's name
			value = strings.ToLower(text)
			ok = len(text) == 36 && strings.Trim(text, "0123456789abcdefABCDEF-") == ""
		case "limit":
			ok = 1 <= number && number <= 50
		case "before_sequence":
			ok = 0 <= number && number < 1<<53
		case "wait_ms":
			ok = 0 <= number && number <= 1_800_000
		}
		if !ok || value == nil || !reflect.DeepEqual(kept[key], value) {
			t.Errorf("%s was given as %v, and accepted as %v", key, given[key], kept[key])
		}
	}
	if given == nil || len(kept) != len(given) {
		t.Errorf("%v was accepted as %v", given, kept)
	}
}

func FuzzAcceptedRequestsAreExactAndBounded(f *testing.F) {
	const send, read = `"bot_id":" b1 ","message":"hi"`, `"bot_id":"b1","limit":5e1,"before_sequence":9007199254740991`
	receipt := `"request_id":"` + strings.ToUpper(testID) + `"`
	for _, seed := range [][2]string{
		{wire.OpList, ``}, {wire.OpStatus, `"extra":1`}, {wire.OpSend, send}, {wire.OpSend, send + `,` + receipt}, {wire.OpSend, send + `,"Message":"other"`},
		{wire.OpSend, send + `,"request_id":"../x"`}, {wire.OpSend, `"bot_id":"b1","message":"\ufeff"`}, {wire.OpSend, `"bot_id":"\u0000","message":"hi"`},
		{wire.OpRead, read}, {wire.OpRead, read + `,"rest_cursor":"rest.1.2.a"`}, {wire.OpRead, `"bot_id":"b1","limit":51`}, {wire.OpRead, `"bot_id":"b1","limit":1,"before_sequence":null`},
		{wire.OpAsk, send + `,"wait_ms":1800000,"interrupt":true`}, {wire.OpAsk, send + `,"wait_ms":0`}, {wire.OpWait, read + `,"wait_ms":1800001`},
		{wire.OpCheck, `"bot_id":"b1","wait_ms":0,"text_hash":"h",` + receipt}, {wire.OpAnswer, `"bot_id":"b1","question_id":"q","answer":"\ud800"`},
		{wire.OpReceipts, `"bot_id":"b1"`}, {wire.OpInterrupt, `"bot_id":"b1"`}, {wire.OpCancel, `"id":"` + testID + `"`},
	} {
		for _, v := range []int{bots.ClassicVersion(seed[0]), wire.SessionVersion} {
			f.Add(fmt.Appendf(nil, `{"v":%d,"id":%q,"issued_at_ms":5,"op":%q,"args":{%s}}`, v, testID, seed[0], seed[1]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		given := jsonObject(data)
		givenArgs, _ := given["args"].(map[string]any)
		req, args, err := bots.ParseClassic(data)
		if err == nil {
			if givenArgs["request_id"] != nil || givenArgs["rest_cursor"] != nil || req.V > 3 {
				t.Error("a classic frame carried what needs a session")
			}
			onSession := req
			onSession.V = wire.SessionVersion
			if same, err := bots.ParseSession(onSession); err != nil || !reflect.DeepEqual(same, args) {
				t.Errorf("a session reads %+v as %+v, %v", args, same, err)
			}
		} else if req = (wire.Request{}); wire.Decode(data, &req) != nil {
			return
		} else if args, err = bots.ParseSession(req); err != nil {
			return
		}
		if !reflect.DeepEqual(jsonObject(plain.Marshal(req)), given) || len(req.ID) != 36 || strings.Trim(req.ID, "0123456789abcdefABCDEF-") != "" {
			t.Errorf("accepted as %s", plain.Marshal(req))
		}
		wantSoundArgs(t, givenArgs, args)
	})
}

// Only a false that the companion wrote is proof that a send went nowhere.
func FuzzResponsesClaimNoMoreThanTheySay(f *testing.F) {
	for _, rest := range []string{
		`"op":"status","ok":true,"result":{}`, `"op":"status","ok":true`, `"ok":false`, `"op":"status","ok":true,"result":{},"error":{}`,
		`"ok":false,"error":{"code":"TIMEOUT","delivery_may_have_occurred":false}`,
		`"ok":false,"error":{"code":"NEW_CODE","delivery_may_have_occurred":true,"detail":"x","request_id":"r","new":1}`,
		`"ok":false,"error":{"code":"TIMEOUT"}`, `"ok":false,"error":{"code":"TIMEOUT","delivery_may_have_occurred":null}`,
	} {
		for _, v := range []int{1, wire.SessionVersion} {
			f.Add(fmt.Appendf(nil, `{"v":%d,"id":%q,%s}`, v, testID, rest))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		given := jsonObject(data)
		data = plain.Marshal(given) // with each key once
		var exact, lenient wire.Response
		isExact := verify.Exact(data, &exact) == nil
		err := verify.Lenient(data, &lenient)
		if isExact && (err != nil || !reflect.DeepEqual(exact, lenient) || !reflect.DeepEqual(jsonObject(plain.Marshal(exact)), given)) {
			t.Fatalf("read exactly as %s, and leniently as %s, %v", plain.Marshal(exact), plain.Marshal(lenient), err)
		}
		if err != nil {
			return
		}
		if lenient.OK != (lenient.Result != nil) || lenient.OK != (lenient.Error == nil) {
			t.Fatalf("accepted as %s", plain.Marshal(lenient))
		}
		saysSo := strings.Contains(strings.ToLower(string(data)), `"delivery_may_have_occurred":false`)
		if !lenient.OK && !lenient.Error.MayHaveDelivered && !saysSo {
			t.Errorf("%s is read as not delivered", data)
		}
	})
}

// A result that is accepted can be written out again, as the workstation must
// for its client, and holds no message that could steer a terminal.
func FuzzAcceptedResultsCanBePassedOn(f *testing.F) {
	const snapshot = `"bot_id":" b1","messages":[{"speaker":"bot","text":"a\n\tb","timestamp_ms":1}],"question":{"prompt":"p","options":["a"]}`
	for _, members := range []string{
		snapshot, `"bot_id":"b1","messages":[{"speaker":"bot","text":"\u001b[2J"}]`, `"bots":[{"id":"b1","name":"One","is_running":null}]`,
		`"accepted":true,"request_id":"r"`, `"bot_name":"One"`,
		`"companion_version":"1.0.0","supported_protocol_versions":[1,5],"capabilities":["status"],"gateway_healthy":true,"gateway_busy":false,"non_group_bot_count":1`,
	} {
		f.Add([]byte("{" + members + "}"))
	}
	// Go reads an offset of 24 hours, but will not write one.
	for _, at := range []string{`"2026-01-02T03:04:05.6Z"`, `"2026-01-02T03:04:05+24:00"`} {
		f.Add([]byte(`{` + snapshot + `,"request_id":"` + testID + `","status":"replied","since":` + at + `}`))
		f.Add([]byte(`{"receipts":[{"request_id":"r","status":"accepted","at":` + at + `}]}`))
		f.Add([]byte(`{"receipts":[],"since":` + at + `}`))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, result := range []any{new(wire.Roster), new(wire.Sent), new(wire.Snapshot), new(wire.Status), new(wire.Outcome), new(wire.Waited), new(wire.Receipts), new(wire.Controlled)} {
			if verify.Lenient(data, result) != nil {
				continue
			}
			written, err := json.Marshal(result)
			again := reflect.New(reflect.TypeOf(result).Elem()).Interface()
			if err != nil || verify.Lenient(written, again) != nil || string(plain.Marshal(again)) != string(plain.Marshal(result)) {
				t.Fatalf("%T is written as %s, %v", result, written, err)
			}
			if s, ok := result.(*wire.Snapshot); ok {
				for _, m := range s.Messages {
					if strings.ContainsAny(m.Text, "\x00\a\b\r\x1b\x7f\u009b\u202e\u2066") {
						t.Errorf("accepted the text %q", m.Text)
					}
				}
			}
		}
	})
}
