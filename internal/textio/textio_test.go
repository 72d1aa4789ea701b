package textio

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func gzipped(text string) string {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.HuffmanOnly)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func allLines(l *Lines) ([]string, error) {
	var lines []string
	for l.Next() {
		lines = append(lines, string(l.Bytes()))
	}
	return lines, l.Err()
}

func TestEncodingsGiveTheSameLines(t *testing.T) {
	const text = "Lomé\r\n\r\nlast"
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for name, input := range map[string]string{
		"plain":           text,
		"BOM":             "\ufeff" + text,
		"UTF-16LE":        little,
		"UTF-16BE":        big,
		"gzip of UTF-16":  gzipped(little),
		"gzip in members": gzipped(text[:6]) + gzipped(text[6:]) + gzipped(""),
	} {
		got, err := allLines(NewLines(iotest.OneByteReader(strings.NewReader(input)), "", ""))
		if diff := cmp.Diff([]string{"Lomé", "", "last"}, got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestLineEndings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		long := strings.Repeat("x", bufferSize-1)
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bc", "\n", "\r", "\r\n", long}), 0, 8).Draw(t, "text"), "")
		var want []string
		for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
			want = append(want, strings.TrimSuffix(line, "\n"))
		}
		l := NewLines(iotest.HalfReader(strings.NewReader(text)), "", "")
		if got, err := allLines(l); err != nil || !cmp.Equal(want, got) || l.Number() != len(want) {
			t.Fatalf("got %d lines and %v, want %d", len(got), err, len(want))
		}
	})
}

func TestUnreadAndRest(t *testing.T) {
	l := NewLines(strings.NewReader("a\rb\rc"), "", "")
	l.Next()
	l.Next()
	l.Unread()
	if !l.Next() || string(l.Bytes()) != "b" || l.Number() != 2 {
		t.Errorf("line %d is %q after Unread", l.Number(), l.Bytes())
	}
	if rest, err := io.ReadAll(l.Rest()); string(rest) != "b\nc" || err != nil {
		t.Errorf("Rest gives %q, %v", rest, err)
	}
}

func TestEveryCutOfGzipIsAnError(t *testing.T) {
	whole := gzipped("first\nsecond\n")
	for n := 2; n < len(whole); n++ {
		lines, err := allLines(NewLines(strings.NewReader(whole[:n]), "", ""))
		if !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(lines, []string{"first", "second"}[:len(lines)]) {
			t.Errorf("%d bytes give %q, %v", n, lines, err)
		}
	}
}

type endless byte

func (c endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(c)
	}
	return len(p), nil
}

func TestLimit(t *testing.T) {
	for _, c := range []endless{'A', '\n'} {
		l := NewLines(c, "seq", "big.fa")
		l.Limit = 1 << 20
		for l.Next() {
			continue
		}
		if err := l.Err(); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), "1 MiB") {
			t.Errorf("endless %q gives %v", c, err)
		}
	}

	l := NewLines(strings.NewReader(strings.Repeat("abc\n", 10)), "", "")
	l.Limit = 20
	for l.Next() {
		l.EndRecord()
	}
	if l.Err() != nil || l.Charge(20) != nil || !errors.Is(l.Charge(1), ErrTooLarge) {
		t.Errorf("the limit is not by record: %v", l.Err())
	}
}

func TestParseErrorText(t *testing.T) {
	for want, err := range map[string]*ParseError{
		`seq: a.fa: line 7: "x\ty": EOF`: {Package: "seq", File: "a.fa", Line: 7, Record: "x\ty", Err: io.EOF},
		"tree: EOF":                      {Package: "tree", Err: io.EOF},
	} {
		if err.Error() != want || !errors.Is(err, io.EOF) {
			t.Errorf("got %s, want %s", err, want)
		}
	}
}
