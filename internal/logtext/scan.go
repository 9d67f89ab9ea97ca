package logtext

import (
	"bytes"
	"cmp"
	"errors"
	"io"
)

// Blocks are small until the input proves long.
const smallBlock, largeBlock = 8 << 10, 64 << 10

// Scan reads all of r, many lines at a time. It returns the number of bytes, whether the last line lacked its newline,
// and what stopped it, unless that is io.EOF. Only the caller's goroutine reads from r, and no other is left running.
//
// A long input is read in up to three stages, side by side: the caller unzips it and takes out its colours,
// the next stage takes off the outermost format, and the last does all the rest.
func (s *Scanner) Scan(r Text) (size int64, midLine bool, err error) {
	blocks := queue{read: func(_ Source, block []byte) { s.readBlock(block) }}
	defer s.queue.stop()
	defer blocks.stop()
	var uncoloured []byte
	buffer := make([]byte, 0, smallBlock)
	for err == nil && !s.stopped.Load() {
		if size >= largeBlock && cap(buffer) < largeBlock {
			buffer = append(make([]byte, 0, largeBlock), buffer...)
		}
		for err == nil && len(buffer) < cap(buffer) {
			var n int
			n, err = r.Read(buffer[len(buffer):cap(buffer)])
			buffer, size = buffer[:len(buffer)+n], size+int64(n)
		}
		// A block is whole lines, or else a part of one.
		block, rest := buffer, []byte(nil)
		if bytes.IndexByte(buffer, '\n') >= 0 { // which is much the quicker search
			end := bytes.LastIndexByte(buffer, '\n') + 1
			block, rest = buffer[:end], buffer[end:]
			// The layers would do it too, but slowly.
			if plain, changed := withoutColours(uncoloured[:0], block, colourIntro); changed {
				block, uncoloured = plain, plain
			}
		}
		if size > largeBlock && (r.zipped || uncoloured != nil) {
			blocks.add("", block)
		} else {
			s.readBlock(block)
		}
		buffer = append(buffer[:0], rest...)
	}
	blocks.wait()
	buffer, _ = withoutColours(nil, buffer, colourIntro)
	midLine = len(s.unfinished.text)+len(buffer) > 0
	s.readWholeLines(buffer, true)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return size, midLine, cmp.Or(s.Close(), err)
}

// readBlock reads whole lines, or a part of a line that is longer than a block.
func (s *Scanner) readBlock(block []byte) {
	switch {
	case len(block) == 0 || s.stopped.Load():
	case block[len(block)-1] != '\n':
		s.outermost.readWaiting()
		s.unfinished.add(block)
		s.withinLine(len(s.unfinished.text) + 1)
		s.checkErr()
	default:
		s.readWholeLines(block, false)
	}
}

// readWholeLines reads the end of the unfinished line, if there is one, and the lines after it.
func (s *Scanner) readWholeLines(text []byte, last bool) {
	if start := &s.unfinished; len(start.text) > 0 {
		start.text = append(start.text, text...)
		text, start.text, start.drainAt = start.text, start.text[:0], 0
	}
	if s.Rejoin != nil {
		text = s.Rejoin(text, last)
	}
	s.Lines(text)
}
