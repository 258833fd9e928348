import type { JSX } from 'preact'
import { sentence } from './format.ts'
import { Command, Notice } from './parts/basics.tsx'
import { Brand } from './parts/brand.tsx'

export function SignIn(props: {
  reason: string | undefined
  onToken(token: string): void
}): JSX.Element {
  return (
    <main class="card sign-in">
      <Brand href="/" />
      <h1>Sign in</h1>
      {props.reason && <Notice tone="bad">{sentence(props.reason)}</Notice>}
      <p class="muted">This opens the dashboard signed in, from any terminal that has a login.</p>
      <Command text="heddle ui" />
      <form
        onSubmit={(event) => {
          event.preventDefault()
          props.onToken(String(new FormData(event.currentTarget).get('token')).trim())
        }}
      >
        <label>
          Or paste a token
          <input name="token" type="password" autocomplete="off" required />
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
      <a href="/docs">API reference</a>
    </main>
  )
}
