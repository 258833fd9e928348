import { expect, test } from 'vitest'
import { terminalFilter } from '../../src/cli/jobs/terminal-text.ts'

test.each([
  [
    'colours and progress bars pass',
    '\x1b[1;31mné\x1b[0m\r\x1b[2K5%\t\n',
    '\x1b[1;31mné\x1b[0m\r\x1b[2K5%\t\n',
  ],
  ['titles and the clipboard do not', 'a\x1b]0;title\x07b\x1b]52;c;aGk=\x1b\\c', 'abc'],
  ['nor do queries, or clearing the screen', 'a\x1b[6n\x1b[2J\x1b[?1049hb', 'ab'],
  ['other controls are spelled out', '\x07\x1bc\u009b6n', '\\u0007\\u001bc\\u009b6n'],
])('%s, wherever a chunk ends', (_rule, written, shown) => {
  const bytes = Buffer.from(written)
  for (let cut = 0; cut <= bytes.length; cut++) {
    const filter = terminalFilter()
    expect(`${filter(bytes.subarray(0, cut))}${filter(bytes.subarray(cut))}`).toBe(shown)
  }
})
