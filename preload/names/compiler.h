/* What torch.compile has to say of itself. Both need the GIL, and not the recorder's lock. */
#pragma once

/* PyTorch gives its reasons for skipping graphs only to its log, so a filter that lets all through listens there. */
void compiler_listen(void);
void compiler_write_news(void);
