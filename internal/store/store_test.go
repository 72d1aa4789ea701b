package store

import (
	"bytes"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

var sample = Format{Name: "ramus-sample", Version: 2}

type body struct {
	Note   string    `json:"note"`
	Values []float64 `json:"values"`
}

func TestJSON(t *testing.T) {
	want := body{"[\n 1,  2]", []float64{1e-300, -0.1, 3}}
	var file bytes.Buffer
	if err := sample.WriteJSON(&file, want); err != nil {
		t.Fatal(err)
	}
	text := file.String()
	const layout = `{
  "format": "ramus-sample",
  "version": 2,
  "note": "[\n 1,  2]",
  "values": [1e-300, -0.1, 3]
}
`
	if text != layout {
		t.Errorf("wrote\n%s", text)
	}
	for _, good := range []string{text, "\ufeff" + text, strings.Replace(text, ": 2", ": 1", 1)} {
		var got body
		if err := sample.ReadJSON(strings.NewReader(good), &got); err != nil || got.Note != want.Note || !slices.Equal(got.Values, want.Values) {
			t.Errorf("read %v, %v from\n%s", got, err, good)
		}
	}
	for bad, want := range map[string]error{
		">fasta\nACGT\n": ErrFormat,
		`{"lambda": 1}`:  ErrFormat,
		`{"program": "tkftrain", "version": "v0"}`:  ErrFormat,
		strings.Replace(text, "sample", "other", 1): ErrFormat,
		strings.Replace(text, ": 2", ": 3", 1):      ErrVersion,
		strings.Replace(text, "version", "v", 1):    ErrDamaged,
		strings.Replace(text, "-0.1", `"x"`, 1):     ErrDamaged,
		strings.Replace(text, "-0.1,", "-0.1", 1):   ErrDamaged,
		text + text: ErrDamaged,
	} {
		if err := sample.ReadJSON(strings.NewReader(bad), new(body)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v, from\n%s", err, want, bad)
		}
	}
	for cut := range len(text) - 1 {
		if err := sample.ReadJSON(strings.NewReader(text[:cut]), new(body)); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes give %v", cut, err)
		}
	}
}

func TestWriteJSONWritesAllOrNothing(t *testing.T) {
	var file bytes.Buffer
	for _, bad := range []any{body{Values: []float64{math.NaN()}}, []int{1}} {
		if err := sample.WriteJSON(&file, bad); err == nil || file.Len() > 0 {
			t.Errorf("%v: wrote %q with error %v", bad, &file, err)
		}
	}
	if err := errors.Join(sample.WriteJSON(&file, struct{}{}), sample.ReadJSON(&file, new(body))); err != nil {
		t.Errorf("an empty body: %v", err)
	}
}

func TestBinary(t *testing.T) {
	const payload = "\x00\x01\r\n\xff"
	stored, err := os.ReadFile("testdata/sample.bin")
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	if err := sample.WriteBinary(&file, []byte(payload)); err != nil || !bytes.Equal(file.Bytes(), stored) {
		t.Errorf("wrote %q, %v", &file, err)
	}
	text := string(stored)
	if got, err := sample.ReadBinary(strings.NewReader(text)); err != nil || string(got) != payload {
		t.Errorf("read %q, %v", got, err)
	}
	for bad, want := range map[string]error{
		"{}":                        ErrFormat,
		strings.Repeat("x", 10_000): ErrFormat,
		strings.Replace(text, "sample", "other", 1):                   ErrFormat,
		"ramus ramus-sample version 3 in a new layout\n":              ErrVersion,
		strings.Replace(text, "bytes 5", "bytes 9000000000000000", 1): io.ErrUnexpectedEOF,
		strings.Replace(text, "bytes 5", "bytes -5", 1):               ErrDamaged,
		text + text: ErrDamaged,
	} {
		if _, err := sample.ReadBinary(strings.NewReader(bad)); !errors.Is(err, want) {
			t.Errorf("got %v, want %v, from %.60q", err, want, bad)
		}
	}
	for i := range stored {
		if _, err := sample.ReadBinary(strings.NewReader(text[:i])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes give %v", i, err)
		}
		for bit := range 8 {
			damaged := slices.Clone(stored)
			damaged[i] ^= 1 << bit
			if _, err := sample.ReadBinary(bytes.NewReader(damaged)); err == nil {
				t.Errorf("accepted %q", damaged)
			}
		}
	}
	if _, err := sample.ReadBinary(iotest.ErrReader(os.ErrPermission)); !errors.Is(err, os.ErrPermission) {
		t.Errorf("a failed read gives %v", err)
	}
}
