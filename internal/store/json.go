package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// maxJSON is well above the largest model, a mixture of codon matrices.
const maxJSON = 64 << 20

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// numberList matches an indented array of numbers. A string cannot match, since
// it holds no raw line break.
var numberList = regexp.MustCompile(`\[\n[-+.,0-9eE \n]*\]`)

// WriteJSON writes body, which must marshal to an object, with the keys "format"
// and "version" put first. It writes nothing if body cannot be marshaled.
func (f Format) WriteJSON(w io.Writer, body any) error {
	fields, err := json.Marshal(body)
	if err != nil {
		return err
	}
	if fields[0] != '{' {
		return fmt.Errorf("the body of a %s file must be an object, not %T", f.Name, body)
	}
	object, err := json.Marshal(header{f.Name, f.Version})
	if err != nil {
		return err
	}
	if string(fields) != "{}" {
		object[len(object)-1] = ','
		object = append(object, fields[1:]...)
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, object, "", "  "); err != nil {
		return err
	}
	text := numberList.ReplaceAllFunc(indented.Bytes(), func(list []byte) []byte {
		return fmt.Appendf(nil, "[%s]", bytes.Join(bytes.Fields(list[1:len(list)-1]), []byte(" ")))
	})
	_, err = w.Write(append(text, '\n'))
	return err
}

// ReadJSON checks the format and version of a file, and then unmarshals it into
// body. Keys that body lacks are ignored, so a program can read only its part.
func (f Format) ReadJSON(r io.Reader, body any) error {
	text, err := io.ReadAll(io.LimitReader(textio.NewReader(r), maxJSON+1))
	switch start := bytes.TrimSpace(text); {
	case errors.Is(err, io.ErrUnexpectedEOF) || err == nil && len(start) == 0:
		return f.errCut()
	case err != nil:
		return err
	case start[0] != '{':
		return f.errOther()
	case len(text) > maxJSON:
		return fmt.Errorf("%w: a %s file has at most %d MiB", textio.ErrTooLarge, f.Name, maxJSON>>20)
	}

	var head header
	decoder := json.NewDecoder(bytes.NewReader(text)) // unlike Unmarshal, it tells a cut from other damage
	if err := decoder.Decode(&head); err != nil {
		if errors.As(err, new(*json.UnmarshalTypeError)) && head.Format != f.Name {
			return f.errOther() // such as a summary.json, whose version is text
		}
		return f.explain(err, text)
	}
	if err := f.check(head.Format, head.Version); err != nil {
		return err
	}
	return f.explain(json.Unmarshal(text, body), text)
}

// explain rewords the errors of package json, and passes on those of a body's
// own UnmarshalJSON.
func (f Format) explain(err error, text []byte) error {
	var syntax *json.SyntaxError
	var wrongType *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return f.errCut()
	case errors.As(err, &syntax):
		line := 1 + bytes.Count(text[:min(max(int(syntax.Offset)-1, 0), len(text))], []byte("\n"))
		return fmt.Errorf("%w: line %d: %w", ErrDamaged, line, err)
	case errors.As(err, &wrongType):
		return fmt.Errorf("%w: %q cannot hold this %s", ErrDamaged, wrongType.Field, wrongType.Value)
	}
	return err
}
